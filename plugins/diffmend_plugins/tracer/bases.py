"""Saves models that differ from a tiny base model in one respect, for the jobs that start from another model."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

from safetensors.torch import load_file, save_file

from diffmend_plugins.tracer.run_log import FP16_FILES, VELOCITY, ZERO_SNR, ZERO_SNR_VELOCITY

_SCHEDULERS: dict[str, dict[str, object]] = {
    VELOCITY: {"prediction_type": "v_prediction"},
    ZERO_SNR: {"rescale_betas_zero_snr": True},
    ZERO_SNR_VELOCITY: {"prediction_type": "v_prediction", "rescale_betas_zero_snr": True},
}


def save_variant(folder: Path, variant: Path, kind: str) -> None:
    """It has another scheduler, or other file names, or else has other weights in its text encoders and its VAE."""
    shutil.copytree(folder, variant)
    if kind == FP16_FILES:
        for file in list(variant.glob("*/*.safetensors")):
            file.rename(file.with_suffix(".fp16.safetensors"))
        return
    if kind in _SCHEDULERS:
        file = variant / "scheduler" / "scheduler_config.json"
        file.write_text(json.dumps({**json.loads(file.read_text()), **_SCHEDULERS[kind]}))
        return
    for file in [*variant.glob("text_encoder*/*.safetensors"), *variant.glob("vae/*.safetensors")]:
        save_file({name: 0.75 * each for name, each in load_file(file).items()}, file, {"format": "pt"})
