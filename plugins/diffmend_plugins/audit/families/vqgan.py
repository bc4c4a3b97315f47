"""A tiny VQ model, which is itself what is trained, beside a discriminator and a tiny stand-in for VGG."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping

import torch
from diffusers import VQModel

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.parts import tiny_vae
from diffmend_plugins.tracer.encoders import Encoder, Quantized
from diffmend_plugins.tracer.model import Inputs, Model

_QUANTIZED = Quantized()


def _save(folder: Path) -> None:
    tiny_vae(3, VQModel, num_vq_embeddings=8).save_pretrained(folder)
    (folder / "discriminator.json").write_text(json.dumps({"hidden_channels": 16, "depth": 4}))


def _flags(folder: Path) -> dict[str, object]:
    perceiver = {"--timm_model_backend": "test_resnet", "--timm_model_layers": "act1"}
    return {"--discriminator_config_name_or_path": folder / "discriminator.json", **perceiver}


def _prepare() -> None:
    """The network of the perceptual loss keeps its random weights, so that nothing is downloaded."""
    around(import_module("timm"), "create_model", lambda real, *a, **k: real(*a, **{**k, "pretrained": False}))
    _QUANTIZED.watch()


def _read(given: Mapping[str, Any]) -> Inputs:
    return Inputs(_QUANTIZED.last(len(given["sample"])), [], torch.zeros(1))


def _load(output: Path, base: Path) -> Any:
    """There is no pipeline, so this has just the parts."""
    kinds = {"vqmodel": VQModel, "discriminator": import_module("discriminator").Discriminator}  # the script's own
    return SimpleNamespace(components={name: kind.from_pretrained(output / name) for name, kind in kinds.items()})


MODEL = Model(_save, Encoder, VQModel, _read, _flags, load=_load, before_running=_prepare, has_squared_error=False)
