"""Writes the clips and images of a job. Each has its own grey at the bottom, by which it is known at the VAE."""

from __future__ import annotations

import json
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy

from diffmend_plugins.tracer import formats

# The kinds of data: clips from which a window is drawn; clips that leave no choice of it; images in many formats; and
# a list that names clips which are not there.
LONG, EXACT, FORMATS, MISSING = "long", "exact", "formats", "missing"
_SIZE = 32
_CLIPS, _IMAGES = 4, len(formats.FORMATS)
_GREY_STEP = 16


class Data(NamedTuple):
    folder: Path
    kind: str

    @property
    def clips(self) -> dict[str, int]:
        """The grey of each, by its name."""
        return {f"clip{number}": _GREY_STEP * (1 + number) for number in range(_CLIPS)}

    @property
    def images(self) -> dict[str, int]:
        kinds = formats.FORMATS if self.kind == FORMATS else [f"image{number}" for number in range(_IMAGES)]
        return {kind: _GREY_STEP * (1 + _CLIPS + number) for number, kind in enumerate(kinds)}

    @property
    def flags(self) -> list[object]:
        return ["--video_anno", self.folder / "clips.jsonl", "--image_anno", self.folder / "images.jsonl"]

    def name_of(self, grey: float) -> str | None:
        named = {**self.clips, **self.images}
        return next((name for name, own in named.items() if abs(own - grey) < 4), None)

    def write(self) -> None:
        self.folder.mkdir()
        for number, (name, grey) in enumerate(self.clips.items()):
            if self.kind != MISSING or number % 2:
                _write_clip(self.folder / f"{name}.avi", grey, 9 if self.kind == EXACT else 40)
        for name, grey in self.images.items():
            picture, file = formats.picture(_SIZE, grey), self.folder / f"{name}.png"
            if self.kind == FORMATS:
                formats.save_as(name, picture, file)
            else:
                picture.convert("RGB").save(file)
        self._list("clips.jsonl", "video", [f"{name}.avi" for name in self.clips])
        self._list("images.jsonl", "image", [f"{name}.png" for name in self.images])

    def _list(self, name: str, key: str, files: list[str]) -> None:
        rows = [json.dumps({key: str(self.folder / file)}) + "\n" for file in files]
        (self.folder / name).write_text("".join(rows), "utf-8")


def _write_clip(file: Path, grey: int, frames: int) -> None:
    """The top half brightens from frame to frame, so that another window of frames gives other weights."""
    cv2 = import_module("cv2")
    video = cv2.VideoWriter(str(file), cv2.VideoWriter_fourcc(*"MJPG"), 24, (_SIZE, _SIZE))
    for number in range(frames):
        frame = numpy.full((_SIZE, _SIZE, 3), grey, numpy.uint8)
        frame[: _SIZE // 2] = 6 * number
        video.write(frame)
    video.release()
