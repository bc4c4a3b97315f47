"""The helpers of the optional DreamBooth patches: captions from .txt files, a background, and fresh crops."""

from __future__ import annotations

import random
import warnings
from pathlib import Path
from typing import Any, Sequence

import torch
from PIL import Image
from PIL.ImageOps import exif_transpose

from diffmend_plugins.image_folders import find_caption_files, read_caption


def read_text_captions(images: Sequence[Any], repeats: int) -> list[str] | None:
    """Each image's caption from the .txt file of its name, which is empty where it has none. None if no image has."""
    paths = [Path(image.filename) for image in images]
    files = find_caption_files(paths[0].parent)
    captions = [read_caption(files[path.stem]) if path.stem in files else "" for path in paths]
    if not any(captions):
        return None
    count = sum(map(bool, captions))
    warnings.warn(
        f"{count} of {len(paths)} images get their .txt caption, the rest the instance prompt.", stacklevel=2
    )
    return [caption for caption in captions for _ in range(repeats)]


def lay_over(image: Image.Image, colour: str) -> Image.Image:
    """The image as it looks on a background of that colour."""
    if "A" not in image.getbands() and "transparency" not in image.info:
        return image
    image = exif_transpose(image).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")


def redraw_crops(dataset: Any, seed: int) -> None:
    """Build the data set again, with the crops and flips of this seed. The run's own random numbers stay as they are."""
    python_state = random.getstate()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        torch.default_generator.manual_seed(seed)
        dataset.__init__(**dataset.arguments)
    random.setstate(python_state)
