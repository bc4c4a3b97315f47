"""Holds what the recorder noted of a run, so that it can be compared with another. Reading it needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Summary:
    """Of one rank. What a pipeline does while it validates is left out."""

    flags: dict[str, Any] = field(default_factory=dict)  # with `ranks`, and without those that the script set anew
    rates: list[list[float]] = field(default_factory=list)  # at each step, for each group of weights
    digests: list[str] = field(default_factory=list)  # of each step's gradients, and of the weights after it
    trained: list[str] = field(default_factory=list)  # the optimizer's tensors that get a gradient and move
    dtypes: set[str] = field(default_factory=set)  # of the models that ran, as in "AutoencoderKL in float32"
    pixels: dict[str, tuple[float, float]] = field(default_factory=dict)  # the least and the most that a model got
