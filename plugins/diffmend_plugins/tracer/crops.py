"""Finds which part of a tall picture was trained on, and holds that against the flags and what the model was told."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

import torch
from PIL import Image

from diffmend_plugins.tracer.capture import TrainingStep, pixels_of
from diffmend_plugins.tracer.data import TracerData


def wrong_crop(steps: Sequence[TrainingStep], data: TracerData, options: Mapping[str, Any]) -> str:
    (name,) = data.expected
    middle = (data.striped_height - data.size) // 2
    for step in steps:
        top, sizes = _top(step, data.path(name)), step.call.inputs.sizes
        if options.get("center_crop") and top != middle:
            fault = "--center_crop does not give the middle square"
            return f"{fault} but squashes the picture" if top is None else fault
        if top is None:
            return "the picture is squashed to a square"
        if data.sources and _top(step, data.source_path(name)) != top:
            return "the source image is cropped otherwise than its image"
        told = None if sizes is None or "crops_coords_top_left_h" in options else sizes.flatten()[:4].tolist()
        if told and told != [*data.original_size, top, 0]:
            found = f"the picture's height and width are {data.original_size}, its crop starts at row {top}"
            return f"{found}, and the model is told {[int(each) for each in told]}"
    return ""


def _top(step: TrainingStep, file: Path) -> int | None:
    """Return the row of pixels at which the crop starts, or None where the VAE saw no square of this file."""
    whole = pixels_of(Image.open(file))
    _, height, size = whole.shape
    squares = [each.reshape(3, size, size) for each in step.pictures if each.numel() == 3 * size * size]
    for top in range(height - size + 1):
        if any(torch.allclose(square, whole[:, top : top + size], atol=0.01) for square in squares):
            return top
    return None
