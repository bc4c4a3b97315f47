"""A tiny Stable Diffusion, whose pipeline loads trained keys and values, and perhaps learned tokens."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Mapping

from diffusers import DiffusionPipeline
from safetensors.torch import load_file

from diffmend_plugins.audit.families import sd
from diffmend_plugins.tracer.model import Inputs

_WEIGHTS = "pytorch_custom_diffusion_weights.safetensors"


def _read(given: Mapping[str, Any]) -> Inputs:
    return sd.MODEL.read(given)._replace(has_masked_border=True)


def _load(output: Path, base: Path) -> Any:
    """This judges the file and not the library's loader, which from 0.29 on needs the pipeline and every layer's name."""
    pipeline = DiffusionPipeline.from_pretrained(base)
    saved: dict[str, Any] = load_file(output / _WEIGHTS)
    for layer in pipeline.unet.attn_processors:
        if not any(name.startswith(layer) for name in saved):
            saved[layer] = {}
    pipeline.unet.load_attn_procs(saved, _pipeline=pipeline)
    for file in output.glob("*.safetensors"):
        if file.name != _WEIGHTS:
            pipeline.load_textual_inversion(str(file))
    return pipeline


MODEL = replace(sd.MODEL, read=_read, load=_load)
