"""Reads which frames of a clip were trained on, and holds their speed against the rate at which the model's videos play."""

from __future__ import annotations

from typing import Sequence

from diffmend_plugins.tracer.capture import TrainingStep
from diffmend_plugins.tracer.data import FRAME_GREY, TracerData


def wrong_motion(steps: Sequence[TrainingStep], data: TracerData, played_rate: float) -> str:
    """The clip is long enough to fill a sample at its own speed."""
    for step in steps:
        greys = (step.pictures[0].float().mean((0, 1, 3, 4)) + 1) * 127.5
        numbers = (greys / FRAME_GREY).round()
        speed = float(numbers[-1] - numbers[0]) / (len(numbers) - 1) * played_rate / data.frame_rate
        if abs(speed - 1) > 0.1:
            return f"a clip of {data.frame_rate} frames a second is trained on at {speed:.2f} times its speed"
    return ""
