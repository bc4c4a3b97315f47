"""The weight that a row has in a loss, and the weight that it should have."""

from __future__ import annotations

import math
from argparse import Namespace
from pathlib import Path
from typing import Sequence

import torch
from diffusers import DDPMScheduler


def measured(loss: torch.Tensor, outputs: Sequence[torch.Tensor], is_split: bool) -> list[float | None]:
    """Each row's factor on its mean squared error, or None if the loss is no such error.

    That is half the second derivative by the prediction, summed over the row. It needs neither target nor loss code.
    """
    slopes = torch.autograd.grad(loss, outputs, create_graph=True, materialize_grads=True)
    total = torch.stack([slope.sum() for slope in slopes]).sum()
    bends = torch.autograd.grad(total, outputs, retain_graph=True, materialize_grads=True)
    if not any(bend.any() for bend in bends):
        return [None] * (len(outputs) if is_split else len(outputs[0]))
    return [_weight(row) for row in (bends if is_split else bends[0])]


def _weight(bend: torch.Tensor) -> float | None:
    used = bend[bend != 0]  # the prediction for a source image, say, is not in the loss
    if len(used) and not torch.allclose(used, used.mean(), rtol=1e-3, atol=0):
        return None
    return float(used.sum() / 2)


def expected(options: Namespace, model: Path, noise_level: float, is_class: bool) -> float:
    """By the script's own flags, in upstream's conventions, before dividing by the number of rows."""
    flags = vars(options)
    weight: float = flags["prior_loss_weight"] if is_class else 1.0
    if flags.get("snr_gamma") is not None and not is_class:
        signal = float(DDPMScheduler.from_pretrained(model / "scheduler").alphas_cumprod[round(noise_level)])
        weight *= min(1, flags["snr_gamma"] * (1 - signal) / signal)
    if flags.get("weighting_scheme") == "sigma_sqrt":
        weight /= noise_level**2
    if flags.get("weighting_scheme") == "cosmap":
        weight *= 2 / (math.pi * (noise_level**2 + (1 - noise_level) ** 2))
    if flags.get("precondition_outputs"):  # the loss sees the prediction times sigma
        weight *= noise_level**2
    return weight  # in EDM style, the weight and the preconditioning cancel
