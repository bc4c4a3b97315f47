"""A tiny Krea 2."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderKLQwenImage, FlowMatchEulerDiscreteScheduler, Krea2Pipeline, Krea2Transformer2DModel

from diffmend_plugins.tiny.qwen3_vl import text_encoder
from diffmend_plugins.tiny.qwen_image import tiny_vae
from diffmend_plugins.tiny.text import chat_tokenizer
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    transformer = Krea2Transformer2DModel(
        in_channels=16,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        num_key_value_heads=1,
        intermediate_size=16,
        timestep_embed_dim=8,
        text_hidden_dim=16,
        num_text_layers=2,
        text_num_attention_heads=2,
        text_num_key_value_heads=2,
        text_intermediate_size=16,
        num_layerwise_text_blocks=1,
        num_refiner_text_blocks=1,
        axes_dims_rope=(4, 2, 2),
    )
    Krea2Pipeline(
        FlowMatchEulerDiscreteScheduler(), tiny_vae(), text_encoder(2), chat_tokenizer(), transformer, (1, 2)
    ).save_pretrained(folder)


MODEL = Model(
    save_pipeline,
    AutoencoderKLQwenImage,
    Krea2Transformer2DModel,
    lambda given: Inputs(
        given["hidden_states"], [given["encoder_hidden_states"]], given["timestep"], given["encoder_attention_mask"]
    ),
    lambda folder: {"--max_sequence_length": 176},  # the template, spelt out, comes before the caption
)
