"""A tiny Cosmos Predict 2.5."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping
from unittest.mock import Mock

from diffusers import (
    AutoencoderKLWan,
    Cosmos2_5_PredictBasePipeline,
    CosmosTransformer3DModel,
    UniPCMultistepScheduler,
)

from diffmend_plugins.tiny.parts import save_flow_pipeline
from diffmend_plugins.tiny.qwen_image import tiny_text_encoder
from diffmend_plugins.tiny.text import chat_tokenizer
from diffmend_plugins.tracer.model import Inputs, Model


def save_pipeline(folder: Path) -> None:
    tokenizer = chat_tokenizer()
    transformer = CosmosTransformer3DModel(
        in_channels=5,
        out_channels=4,
        num_attention_heads=2,
        attention_head_dim=16,
        num_layers=1,
        mlp_ratio=1,
        text_embed_dim=32,  # both layers of the text encoder, side by side
        adaln_lora_dim=4,
        max_size=(8, 16, 16),
        extra_pos_embed_type=None,
    )
    spread = {"latents_mean": [0.1] * 4, "latents_std": [0.5] * 4}
    save_flow_pipeline(
        folder,
        Cosmos2_5_PredictBasePipeline.__name__,
        tokenizer=tokenizer,
        text_encoder=tiny_text_encoder(len(tokenizer)),
        vae=AutoencoderKLWan(base_dim=4, z_dim=4, dim_mult=[1] * 4, num_res_blocks=1, **spread),
        transformer=transformer,
        scheduler=UniPCMultistepScheduler(prediction_type="flow_prediction", use_flow_sigmas=True),
    )


def _read(given: Mapping[str, Any]) -> Inputs:
    """The first frames are given clean, at a noise level of their own. The loss counts them, with no error."""
    levels, mask = given["timestep"].reshape(len(given["hidden_states"]), -1), given["condition_mask"]
    others = {"the mask of the given frames": mask[0]}
    if levels.shape[1] > 1:
        others["the noise level of the given frames"] = levels[0, :1]
    parts = 1 - mask.float().flatten(1).mean(1)
    return Inputs(
        given["hidden_states"], [given["encoder_hidden_states"]], levels[:, -1], others=others, noised_parts=parts
    )


def _load(output: Path, base: Path) -> Any:
    pipeline = Cosmos2_5_PredictBasePipeline.from_pretrained(base, safety_checker=Mock())
    pipeline.load_lora_weights(output)
    return pipeline


MODEL = Model(
    save_pipeline,
    AutoencoderKLWan,
    CosmosTransformer3DModel,
    _read,
    flags=lambda folder: {},
    text_methods=[(Cosmos2_5_PredictBasePipeline, "_get_prompt_embeds")],
    load=_load,
    known_by=Cosmos2_5_PredictBasePipeline,
    frame_rate=16,
)
