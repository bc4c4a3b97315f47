"""A tiny FLUX.1, which serves Kontext too."""

from __future__ import annotations

from pathlib import Path

from diffusers import AutoencoderKL, FluxPipeline, FluxTransformer2DModel

from diffmend_plugins.tiny.parts import save_flow_pipeline, shifted_vae
from diffmend_plugins.tiny.text import save_clip, save_t5
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    save_clip(folder, layers=1)
    save_t5(folder, "_2")
    transformer = FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=32,
        pooled_projection_dim=16,
        guidance_embeds=True,
        axes_dims_rope=(4, 4, 8),
    )
    save_flow_pipeline(folder, FluxPipeline.__name__, vae=shifted_vae(), transformer=transformer)


MODEL = Model(
    save_pipeline,
    AutoencoderKL,
    FluxTransformer2DModel,
    lambda given: Inputs(
        given["hidden_states"], [given["encoder_hidden_states"], given["pooled_projections"]], given["timestep"]
    ),
)
