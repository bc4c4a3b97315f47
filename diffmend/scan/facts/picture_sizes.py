"""Reads a picture's width and height from the start of its file. The engine cannot import Pillow."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import BinaryIO

from diffmend.scan.facts.local_run import Unsettled

_START_OF_FRAME = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}  # the markers of a JPEG that hold its size


def size_of(file: Path) -> tuple[int, int]:
    """Raise Unsettled for anything but PNG, JPEG and WebP."""
    with file.open("rb") as stream:
        head = stream.read(30)
        try:
            if head.startswith(b"\x89PNG"):
                width, height = struct.unpack_from(">II", head, 16)
                return width, height
            if head.startswith(b"\xff\xd8"):
                return _of_jpeg(stream)
            if head[8:12] == b"WEBP":
                return _of_webp(head)
        except struct.error:
            pass
    raise Unsettled


def _of_jpeg(stream: BinaryIO) -> tuple[int, int]:
    stream.seek(2)
    while True:
        start, marker, length = struct.unpack(">BBH", stream.read(4))
        if start != 0xFF or length < 2:
            raise Unsettled
        if marker in _START_OF_FRAME:
            height, width = struct.unpack(">xHH", stream.read(5))
            return width, height
        stream.seek(length - 2, 1)


def _of_webp(head: bytes) -> tuple[int, int]:
    kind = head[12:16]
    if kind == b"VP8X":
        return int.from_bytes(head[24:27], "little") + 1, int.from_bytes(head[27:30], "little") + 1
    if kind == b"VP8L":
        (bits,) = struct.unpack_from("<I", head, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", head, 26)
    return width & 0x3FFF, height & 0x3FFF
