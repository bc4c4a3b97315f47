"""A tiny Ideogram 4."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from diffusers import AutoencoderKLFlux2, Ideogram4Pipeline, Ideogram4Transformer2DModel
from diffusers.models.transformers.transformer_ideogram4 import LLM_TOKEN_INDICATOR
from diffusers.pipelines.ideogram4.pipeline_ideogram4 import QWEN3_VL_ACTIVATION_LAYERS
from transformers.models.qwen3_vl.modeling_qwen3_vl import Qwen3VLTextDecoderLayer

from diffmend_plugins.tiny.parts import save_flow_pipeline, tiny_vae
from diffmend_plugins.tiny.qwen3_vl import text_encoder
from diffmend_plugins.tiny.text import chat_tokenizer
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    transformer = Ideogram4Transformer2DModel(
        in_channels=16,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        intermediate_size=16,
        adaln_dim=8,
        llm_features_dim=16 * len(QWEN3_VL_ACTIVATION_LAYERS),
        mrope_section=(2, 1, 1),
    )
    save_flow_pipeline(
        folder,
        Ideogram4Pipeline.__name__,
        tokenizer=chat_tokenizer(),
        text_encoder=text_encoder(max(QWEN3_VL_ACTIVATION_LAYERS) + 1),
        vae=tiny_vae(3, AutoencoderKLFlux2, latent_channels=4),
        transformer=transformer,
        unconditional_transformer=transformer,
    )


def _read(given: Mapping[str, Any]) -> Inputs:
    is_text = given["indicator"] == LLM_TOKEN_INDICATOR
    return Inputs(given["hidden_states"], [given["encoder_hidden_states"]], 1 - given["timestep"], is_text)


MODEL = Model(
    save_pipeline,
    AutoencoderKLFlux2,
    Ideogram4Transformer2DModel,
    _read,
    text_methods=[(Qwen3VLTextDecoderLayer, "__call__")],
)
