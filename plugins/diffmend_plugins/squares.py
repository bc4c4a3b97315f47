"""Cuts squares out of pictures that a script would squash. Patches copy this into the scripts."""

from __future__ import annotations

from typing import Any

import torch


def random_cut(target: Any) -> Any:
    """A function that cuts one largest square out of the target, and out of a picture of its scene at any size."""
    if target.width == target.height:
        return lambda image: image
    side = min(target.size)
    left, top = (int(torch.randint(length - side + 1, ())) for length in target.size)
    return lambda image: image.resize(target.size).crop((left, top, left + side, top + side))
