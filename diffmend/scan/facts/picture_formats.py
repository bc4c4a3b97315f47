"""Tells from the start of a picture's file whether plain conversion to RGB shows it rightly."""

from __future__ import annotations

import re
from pathlib import Path

from diffmend.scan.facts.local_run import Unsettled

_HEAD = 2**17  # bytes, which hold what stands before the pixels of most files
_GREY, _RGB, _PALETTE = 0, 2, 3  # a PNG's colour types without alpha
_OPAQUE_JPEG = re.compile(rb"\xff[\xc0-\xc2]\x00[\x0b\x11]\x08")  # a frame of one or three channels
_UPRIGHT = (b"\x01\x12\x00\x03\x00\x00\x00\x01\x00\x01", b"\x12\x01\x03\x00\x01\x00\x00\x00\x01\x00")


def is_plain(file: Path) -> bool:
    """Raise Unsettled where only the pixels tell, as for an alpha channel, which may be opaque."""
    with file.open("rb") as stream:
        head = stream.read(_HEAD)
    if head.startswith(b"\x89PNG"):
        depth, colour = head[24:26]
        if (depth, colour) == (16, _GREY):
            return False
        before_pixels, found, _ = head.partition(b"IDAT")
        if found and colour in (_GREY, _RGB, _PALETTE) and not re.search(b"tRNS|eXIf", before_pixels):
            return True
    elif head.startswith(b"\xff\xd8") and _OPAQUE_JPEG.search(head):
        if b"Exif\0\0" not in head or any(tag in head for tag in _UPRIGHT):
            return True
    raise Unsettled
