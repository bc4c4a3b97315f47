"""A tiny CogVideoX that starts from a first frame."""

from __future__ import annotations

from dataclasses import replace

import torch

from diffmend_plugins.audit.families import cogvideox
from diffmend_plugins.harness.spying import around


def _keep_the_first_frame_clean() -> None:
    """The script draws the logarithm of the noise that it adds to that frame. Its pipeline adds none."""
    around(torch, "normal", lambda real, *args, **kwargs: real(*args, **kwargs).fill_(-torch.inf))


MODEL = replace(
    cogvideox.MODEL,
    save=lambda folder: cogvideox.save_pipeline(folder, from_image=True),
    save_later=lambda folder: cogvideox.save_pipeline(folder, is_later=True, from_image=True),
    before_comparing=_keep_the_first_frame_clean,
)
