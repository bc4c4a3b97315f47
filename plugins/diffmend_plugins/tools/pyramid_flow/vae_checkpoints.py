"""Finds the trained VAE in what its trainer wrote, and the VAE that the run started from."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path

from diffmend_plugins.tools.pyramid_flow.tensor_files import list_model
from diffmend_plugins.tools.pyramid_flow.variants import misfit_of, weights_in
from diffmend_plugins.tools.pyramid_flow.weight_files import Weights, as_weights
from diffmend_plugins.tools.reporting import WrongCallError

_LATEST, _FOLDER, _PREFIX = "checkpoint.pth", "causal_video_vae", "vae."


def vae_checkpoint(path: Path) -> Path | None:
    """Of an output folder, that is the latest checkpoint of the last stage that has one."""
    if path.suffix == ".pth" and not path.is_dir():
        return path
    stages = [file for file in path.glob(f"stage*/{_LATEST}") if re.fullmatch(r"stage\d+", file.parent.name)]
    if stages:
        return max(stages, key=lambda file: int(file.parent.name[len("stage") :]))
    return path / _LATEST if (path / _LATEST).exists() else None


def vae_in(model: Path) -> str:
    """Return the VAE's folder within a whole model, or an empty string where `model` is the VAE itself."""
    for name in (_FOLDER, ""):
        if (model / name / "config.json").exists():
            return name
    raise WrongCallError(f"{model} has neither config.json nor {_FOLDER}/config.json; name the run's own --model_path")


def vae_weights(file: Path, original: Path, stack: ExitStack) -> Weights:
    """The checkpoint also holds the perceptual loss and the discriminator, which are left out."""
    saved = list_model(str(file), stack)
    weights = as_weights({name[len(_PREFIX) :]: each for name, each in saved.items() if name.startswith(_PREFIX)})
    if misfit := misfit_of(weights, weights_in(original, stack)):
        raise WrongCallError(f"{file} is of another VAE than {original}: {misfit}; name the run's own --model_path")
    return weights


def loading_lines(folder: Path) -> str:
    return f"from video_vae import CausalVideoVAE\n\nvae = CausalVideoVAE.from_pretrained({str(folder)!r}, interpolate=False)\n"
