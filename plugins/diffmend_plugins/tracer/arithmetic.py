"""Measures how a step mixes latent and noise, what it asks for, and how it weighs that, at both ends of the schedule.

The run has one image and a rate of 0. It is made to draw each of three timesteps twice: once with no noise, which leaves
the latent's share, and once with a large constant noise, which gives the noise's share however the latent is packed.
It changes torch for good: use it in a forked process.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer.capture import Capture, TrainingStep, noisy_and_asked
from diffmend_plugins.tracer.run_log import Mixture

_PLACES = (0.5, 0.0, 1 - 2**-24)  # in the range of a draw; the last is the most that torch.rand gives
_NOISE = 64.0  # so loud that half precision does not round its share away


def draw_the_ends(capture: Capture) -> None:
    def place() -> float:
        return _PLACES[len(capture.steps) // 2 % len(_PLACES)]

    def integers(real: Any, *args: Any, **kwargs: Any) -> Any:
        drawn = real(*args, **kwargs)
        is_timestep = len(args) > 2 and args[1] >= 100  # the picture leaves no room for so large a crop
        return drawn.fill_(int(place() * args[1])) if is_timestep else drawn

    def one_value(drawn: Any, value: float) -> Any:
        return drawn.fill_(value) if drawn.numel() == 1 else drawn

    around(torch, "randint", integers)
    around(torch, "multinomial", lambda real, odds, *a, **k: one_value(real(odds, *a, **k), int(place() * len(odds))))
    around(torch, "rand", lambda real, *a, **k: one_value(real(*a, **k), place()))
    around(torch, "normal", lambda real, *a, **k: one_value(real(*a, **k), 16 * (place() - 0.5)))
    around(torch, "randn", lambda real, *a, **k: one_value(real(*a, **k), 16 * (place() - 0.5)))
    around(torch, "randn_like", lambda real, *a, **k: real(*a, **k).fill_(_NOISE * (len(capture.steps) % 2)))


def mixtures_in(steps: list[TrainingStep]) -> list[Mixture]:
    """The latent's shares are given as multiples of its share in the first input, since its own scale is not known."""
    latent = noisy_and_asked(steps[0])[0].double()
    found = []
    for quiet, loud in zip(steps[::2], steps[1::2]):
        shares = []
        for without, with_noise in zip(noisy_and_asked(quiet), noisy_and_asked(loud)):
            is_read = len(without) == len(with_noise) == len(latent)
            shares.append(float(without.double() @ latent / (latent @ latent)) if is_read else float("nan"))
            shares.append(float((with_noise.double() - without).mean() / _NOISE) if is_read else float("nan"))
        level = loud.call.inputs.first_noise_level
        channels = len(loud.wanted) if loud.call.inputs.has_masked_border else 1
        found.append(Mixture(level, shares[0], shares[1], shares[2], shares[3], loud.weight / channels))
    return found


def scheduler_in(base: Path) -> dict[str, Any]:
    return dict(json.loads((base / "scheduler" / "scheduler_config.json").read_text("utf-8")))
