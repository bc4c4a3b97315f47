"""Reads what a clip holds, and works out which of its frames a script takes."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Footage(NamedTuple):
    frames: int
    rate: float
    size: tuple[int, int]  # width and height


class Sampling(NamedTuple):
    """How a script takes a sample from a clip."""

    frames: int  # at most
    rate: float  # at which the model's videos play
    skipped: int  # at both ends together
    takes_fewer: bool  # as CogVideoX does, where Cosmos takes another clip
    keeps_speed: bool  # with the patch clip-speed
    squashes: bool  # or else it crops

    def taken_of(self, footage: Footage) -> int:
        """The VAE takes one frame, and then four at a time."""
        usable = min(max(footage.frames - self.skipped, 1), self.frames)
        return usable - (usable - 1) % 4

    def speed_of(self, footage: Footage) -> float:
        """How many times as fast as it plays the model learns it."""
        widest = (footage.frames - self.skipped) / self.frames
        if self.keeps_speed:
            stride = min(footage.rate / self.rate, widest)
        else:
            stride = int(widest) if self.takes_fewer else 1
        return max(stride, 1) * self.rate / footage.rate


def footage_of(path: Path) -> Footage | None:
    """Return None for what ffmpeg cannot read."""
    ffmpeg, name = import_module("imageio_ffmpeg"), str(path.absolute())  # or it might be taken for an address
    try:
        reader = ffmpeg.read_frames(name)
        about = next(reader)
        reader.close()
        found = Footage(ffmpeg.count_frames_and_secs(name)[0], about["fps"], about["size"])
    except (OSError, RuntimeError):
        return None
    return found if found.frames and found.rate else None
