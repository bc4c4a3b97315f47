"""Qwen-Image. Its tiny model serves the script's own proofs too."""

from __future__ import annotations

from typing import Any, Mapping

from diffusers import AutoencoderKLQwenImage, QwenImageTransformer2DModel

from diffmend_plugins.tiny.qwen_image import save_pipeline
from diffmend_plugins.tracer.model import Inputs, Model


def _read(given: Mapping[str, Any]) -> Inputs:
    mask = given["encoder_hidden_states_mask"]
    # Padding anywhere but on the right would shift the positions, so the mask counts up to its first gap.
    return Inputs(
        given["hidden_states"],
        [given["encoder_hidden_states"]],
        given["timestep"],
        None if mask is None else mask.cumprod(1),
    )


MODEL = Model(save_pipeline, AutoencoderKLQwenImage, QwenImageTransformer2DModel, _read)
