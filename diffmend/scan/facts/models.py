"""Facts about the base model, from the configuration files of a local folder. No weights are read."""

from __future__ import annotations

import json
from typing import Any

from diffmend.scan.facts.local_run import LocalRun

_MODEL, _VAE = "pretrained_model_name_or_path", "pretrained_vae_model_name_or_path"


def _configuration(run: LocalRun, name: str, flag: str = _MODEL) -> Any:
    return json.loads((run.path(flag) / name).read_bytes())


def _prediction_type(run: LocalRun) -> str:
    return str(_configuration(run, "scheduler/scheduler_config.json").get("prediction_type", "epsilon"))


def upcasts_its_vae(run: LocalRun) -> bool:
    vae = _configuration(run, "config.json", _VAE) if run.flag(_VAE) else _configuration(run, "vae/config.json")
    return bool(vae.get("force_upcast", True))


def trains_in_edm_style(run: LocalRun) -> bool:
    """The SDXL scripts switch the flag on for a model with such a scheduler. A copy may have other reasons to."""
    if run.code.count(".do_edm_style_training=") != 1 or "determine_scheduler_type" not in run.code:
        return bool(run.flag("do_edm_style_training"))
    run.flag("with_prior_preservation")  # which is unsettled where flags may come from elsewhere
    return "EDM" in _configuration(run, "model_index.json")["scheduler"][1]


def has_zero_snr_for_noise(run: LocalRun) -> bool:
    is_rescaled = _configuration(run, "scheduler/scheduler_config.json").get("rescale_betas_zero_snr")
    return bool(is_rescaled) and (run.flag("prediction_type") or _prediction_type(run)) == "epsilon"


FACTS = {
    "the base model predicts the noise, with zero terminal SNR": has_zero_snr_for_noise,
    "the VAE has force_upcast": upcasts_its_vae,
    "do_edm_style_training": trains_in_edm_style,
    "the base model predicts the sample": lambda run: _prediction_type(run) == "sample",
    "the base model predicts the velocity": lambda run: _prediction_type(run) == "v_prediction",
    "it is not the base model's prediction type": lambda run: _prediction_type(run) != run.flag("prediction_type"),
    "the base is an InstructPix2Pix model": lambda run: _configuration(run, "unet/config.json")["in_channels"] == 8,
}
