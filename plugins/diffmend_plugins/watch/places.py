"""Finds the line of the user's own code from which a library was called."""

from __future__ import annotations

import sys
from typing import NamedTuple

# To skip all of site-packages would hide a trainer that is installed there.
_LIBRARIES = frozenset(
    """
    torch torchvision accelerate diffusers transformers peft deepspeed safetensors bitsandbytes huggingface_hub
    lightning pytorch_lightning lightning_fabric diffmend_plugins contextlib functools tqdm runpy importlib
    """.split()
)


class Place(NamedTuple):
    file: str
    line: int


def here() -> Place:
    frame = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in _LIBRARIES:
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def is_within(function: str, depth: int) -> bool:
    """Whether a function of this name is among the nearest callers."""
    frame = sys._getframe(1)
    while depth and frame.f_back and frame.f_code.co_name != function:
        frame, depth = frame.f_back, depth - 1
    return frame.f_code.co_name == function
