"""Writes clips without loss, so that each frame comes back from its file as it went in."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Sequence

from PIL import Image


def write_clip(path: Path, frames: Sequence[Image.Image], rate: float) -> None:
    lossless = {"codec": "libx264rgb", "pix_fmt_out": "rgb24", "quality": None, "output_params": ["-crf", "0"]}
    writer = import_module("imageio_ffmpeg").write_frames(str(path), frames[0].size, fps=rate, **lossless)
    writer.send(None)
    for frame in frames:
        writer.send(frame.tobytes())
    writer.close()
