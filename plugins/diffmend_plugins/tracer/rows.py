"""Holds what the probe saw of a run. Reading it needs no torch."""

from __future__ import annotations

from itertools import chain
from typing import Any, NamedTuple, Sequence

from diffmend_plugins.tracer.run_log import Alarm

EMPTY, NO_TEXT = "the empty text", "no text"  # the second is what zeros read as


class Row(NamedTuple):
    """One row of a batch. None stands for what could not be read."""

    image: str | None
    caption: str | None
    source_grey: float | None
    weight: float | None  # in the loss
    noise_level: float
    snr: float | None  # at that level, for a script that weighs by it
    reaches_encoder: bool  # whether its gradient flows into a text encoder
    lacks_source: bool = False  # whether zeros stand in its place


class Trace(NamedTuple):
    """The rows of one rank, step by step."""

    options: dict[str, Any]  # as the script parsed them; None for a flag that it lacks, and may act on or not
    steps: list[list[Row]]
    changed_at_start: Sequence[str] = ()  # the denoiser's weights that were not the base model's at the first step
    alarms: Sequence[Alarm] = ()
    step_gradients: Sequence[dict[str, str]] = ()  # on several ranks, a digest for each trained weight

    @property
    def rows(self) -> list[Row]:
        return list(chain.from_iterable(self.steps))
