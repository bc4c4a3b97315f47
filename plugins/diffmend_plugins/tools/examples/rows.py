"""Judges one row: each of its pictures, whether they line up, and its caption."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Iterator, Sequence

from diffmend_plugins.tools.examples.script import Script
from diffmend_plugins.tools.images.captions import Limits
from diffmend_plugins.tools.images.findings import of_picture
from diffmend_plugins.tools.images.listing import Entry, Finding
from diffmend_plugins.tools.images.pictures import Picture
from diffmend_plugins.tools.images.reading import Reading

Size = tuple[int, int]


class RowJudge:
    """It remembers a digest of each row, to find the rows that repeat."""

    def __init__(self, script: Script, reading: Reading, limits: Limits, resolution: int, center_crop: bool) -> None:
        self._script, self._reading, self._limits, self._resolution = script, reading, limits, resolution
        self._crops = script.always_crops or (script.crops_on_request and center_crop)
        self._first_places: dict[bytes, str] = {}
        self._spellings: dict[Path, dict[str, str]] = {}  # each folder's names, by their lower case

    def findings(self, row: Sequence[tuple[Entry, Picture]]) -> Iterator[Finding]:
        """The row has the picture that the model learns to draw, and then any control or source image."""
        first, target = row[0]
        for entry, picture in row:
            yield from self._of_picture(entry, picture, is_target=entry is first)
        if first.needs_caption:
            yield from self._of_caption(first.place, first.caption)
        if any(picture.error for _, picture in row):
            return
        for entry, control in row[1:]:
            yield from self._of_shapes(entry.place, _size_read(entry, control), _size_read(first, target))
        # One picture may serve several rows, each with another caption or control image.
        digest = hashlib.sha256(ascii([first.caption, *(picture.digest for _, picture in row)]).encode()).digest()
        earlier = self._first_places.setdefault(digest, first.place)
        if earlier != first.place:
            yield Finding(first.place, "duplicate", f"it repeats {earlier}, which so counts twice")

    def _of_picture(self, entry: Entry, picture: Picture, is_target: bool) -> Iterator[Finding]:
        if entry.source == b"":
            hazard = "in metadata, file_name must also come before each other key that ends in _file_name"
            yield Finding(entry.place, "missing", f"the row names no picture, so the script stops; name one; {hazard}")
            return
        if picture.error and isinstance(entry.source, Path) and not os.path.exists(entry.source):
            yield Finding(entry.place, "missing", f"there is no such file; {self._advice_for(entry.source)}")
            return
        # A small control image is what an upscaler learns from.
        yield from of_picture(entry, picture, self._resolution if is_target else 0, self._reading)

    def _advice_for(self, missing: Path) -> str:
        if missing.parent not in self._spellings:
            self._spellings[missing.parent] = {}
            with suppress(OSError, ValueError):
                self._spellings[missing.parent] = {name.lower(): name for name in os.listdir(missing.parent)}
        name = self._spellings[missing.parent].get(missing.name.lower(), missing.name)
        if name != missing.name:
            return f"mind the letter case of {name}"
        if not missing.is_absolute():
            return "the script looks for it from the current folder, so correct the path or make it absolute"
        return "add the file, or correct or remove the row"

    def _of_caption(self, place: str, caption: object) -> Iterator[Finding]:
        choices = caption if isinstance(caption, list) and self._script.takes_caption_lists else [caption]
        if not choices or None in choices:
            yield Finding(place, "no caption", "it is missing, so the script stops; write one")
            return
        texts = [text for text in choices if isinstance(text, str)]
        if len(texts) < len(choices):
            yield Finding(place, "no caption", f"it is no text but {caption!r:.40}, so the script fails; write one")
            return
        if self._script.takes_longest_caption:
            texts = [max(texts, key=len)]
        if not all(text.strip() for text in texts):
            yield Finding(place, "no caption", "it is blank, so the row is trained without a prompt; write one")
        elif cuts := next(filter(None, map(self._limits.cuts, texts)), ""):
            yield Finding(place, "cut caption", f"{cuts}; shorten it, or put what matters first")

    def _of_shapes(self, place: str, control: Size, target: Size) -> Iterator[Finding]:
        shift = _shift(control, target) * self._resolution
        # Whoever resizes a picture rounds its sides to whole pixels.
        if shift <= max(1, self._resolution / min(*control, *target)):
            return
        shapes = "it is {}x{} and its target is {}x{}".format(*control, *target)
        if self._crops:
            harm = f"the script takes the middle square of each, which sets them up to {shift:.0f} pixels apart"
            yield Finding(place, "misaligned", f"{shapes}; {harm}; give both one aspect ratio")
        else:
            message = f"{shapes}; the script gives both one shape, so they line up only if both show the whole scene"
            yield Finding(place, "other shape", message, is_note=True)


def _size_read(entry: Entry, picture: Picture) -> Size:
    width, height = picture.size
    return (height, width) if picture.is_sideways and entry.is_upright else (width, height)


def _shift(one: Size, other: Size) -> float:
    """How far apart the middle squares of two pictures of one scene put a point that both show, as a share of their side."""
    shifts = []
    for axis in (0, 1):
        less, more = sorted(min(size) / size[axis] for size in (one, other))  # the share of the scene that is kept
        shifts.append((1 - less / more) / 2)
    return max(shifts)
