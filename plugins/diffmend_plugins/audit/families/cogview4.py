"""A tiny CogView4, whose input its Control script widens for the control image."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

import torch
from diffusers import (
    AutoencoderKL,
    CogView4ControlPipeline,
    CogView4Transformer2DModel,
    FlowMatchEulerDiscreteScheduler,
)
from tokenizers import processors
from transformers import GlmConfig, GlmModel, PreTrainedTokenizerFast

from diffmend_plugins.tiny.parts import save_flow_pipeline, tiny_vae
from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.model import Inputs, Model

_BASE_SHIFT, _MAX_SHIFT = 0.25, 0.75


def _tokenizer() -> Any:
    """As GLM's does, it pads on the left, and gives even the empty text a token."""
    plain, start = chat_tokenizer(), "<|im_start|>"
    core = plain.backend_tokenizer
    core.post_processor = processors.TemplateProcessing(
        single=f"{start} $A", special_tokens=[(start, core.token_to_id(start))]
    )
    return PreTrainedTokenizerFast(tokenizer_object=core, pad_token=plain.pad_token, padding_side="left")


def save_pipeline(folder: Path) -> None:
    tokenizer = _tokenizer()
    transformer = CogView4Transformer2DModel(
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=2,
        text_embed_dim=16,
        time_embed_dim=8,
        condition_dim=4,
    )
    shifting = {"use_dynamic_shifting": True, "time_shift_type": "linear"}
    save_flow_pipeline(
        folder,
        "CogView4Pipeline",
        tokenizer=tokenizer,
        text_encoder=GlmModel(GlmConfig(**language_model(), pad_token_id=tokenizer.pad_token_id)),
        vae=tiny_vae(3, shift_factor=0.0, scaling_factor=0.4),
        transformer=transformer,
        scheduler=FlowMatchEulerDiscreteScheduler(base_shift=_BASE_SHIFT, max_shift=_MAX_SHIFT, **shifting),
    )


def _read(given: Mapping[str, Any]) -> Inputs:
    """It is told the timestep from before the shift, which grows with the number of patches."""
    latents, levels = given["hidden_states"], given["timestep"] / 1000
    shift = _BASE_SHIFT + _MAX_SHIFT * (latents[0, 0].numel() / 4 / 256) ** 0.5
    sizes = torch.cat([given[name][0] for name in ("original_size", "target_size", "crop_coords")])
    others = {"size and crop": sizes}
    if given["attention_mask"] is not None:
        others["the mask of the caption"] = given["attention_mask"][0]
    shares = shift / (shift + 1 / levels - 1)
    return Inputs(latents, [given["encoder_hidden_states"]], levels, others=others, noise_shares=shares)


def _load(output: Path, base: Path) -> Any:
    transformer = CogView4Transformer2DModel.from_pretrained(output)
    return CogView4ControlPipeline.from_pretrained(base, transformer=transformer)


MODEL = Model(
    save_pipeline, AutoencoderKL, CogView4Transformer2DModel, _read, load=_load, source_argument="control_image"
)
