"""A tiny Stable Diffusion 3."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderKL, SD3Transformer2DModel, StableDiffusion3Pipeline

from diffmend_plugins.tiny.parts import save_flow_pipeline, shifted_vae
from diffmend_plugins.tiny.text import save_clip, save_t5
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path, widths: tuple[int, int] = (16, 16), layers: int = 2) -> None:
    for suffix, width in zip(("", "_2"), widths):
        save_clip(folder, suffix, width=width, layers=layers, projected=True)
    save_t5(folder, "_3", width=sum(widths) + 8)
    transformer = SD3Transformer2DModel(
        sample_size=4,
        in_channels=4,
        out_channels=4,
        num_layers=2,
        attention_head_dim=8,
        num_attention_heads=2,
        joint_attention_dim=sum(widths) + 8,
        caption_projection_dim=16,
        pooled_projection_dim=sum(widths),
        pos_embed_max_size=8,
    )
    save_flow_pipeline(folder, StableDiffusion3Pipeline.__name__, vae=shifted_vae(), transformer=transformer)


MODEL = Model(
    save_pipeline,
    AutoencoderKL,
    SD3Transformer2DModel,
    lambda given: Inputs(
        given["hidden_states"], [given["encoder_hidden_states"], given["pooled_projections"]], given["timestep"] / 1000
    ),
    save_wide=lambda folder: save_pipeline(folder, (768, 1280), layers=1),
    undecided=["precondition_outputs"],
)
