"""A tiny Sana."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderDC, SanaPipeline, SanaTransformer2DModel
from transformers import Gemma2Config, Gemma2Model

from diffmend_plugins.tiny.parts import save_flow_pipeline
from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    halves = {"block_out_channels": (8, 8, 8), "layers_per_block": (1, 1, 1), "qkv_multiscales": ((), (), ())}
    layout = {f"{half}_{name}": value for half in ("encoder", "decoder") for name, value in halves.items()}
    transformer = SanaTransformer2DModel(
        in_channels=4,
        out_channels=4,
        num_attention_heads=2,
        attention_head_dim=8,
        num_layers=1,
        num_cross_attention_heads=2,
        cross_attention_head_dim=8,
        cross_attention_dim=16,
        caption_channels=16,
        sample_size=4,
    )
    save_flow_pipeline(
        folder,
        SanaPipeline.__name__,
        tokenizer=chat_tokenizer(),
        text_encoder=Gemma2Model(Gemma2Config(**language_model())),
        vae=AutoencoderDC(latent_channels=4, scaling_factor=0.4, **layout),
        transformer=transformer,
    )


MODEL = Model(
    save_pipeline,
    AutoencoderDC,
    SanaTransformer2DModel,
    lambda given: Inputs(
        given["hidden_states"],
        [given["encoder_hidden_states"]],
        given["timestep"] / 1000,
        given["encoder_attention_mask"],
    ),
)
