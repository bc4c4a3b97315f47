"""Writes pictures with their captions as webdataset shards, which are plain tar files."""

from __future__ import annotations

import json
import tarfile
from io import BytesIO
from pathlib import Path
from typing import Mapping

SHARDS = "{0..1}.tar"  # as a script is told of both
# Up to 0.24, the scripts for SDXL pass over a row without these, and so would read for ever.
_FOR_OLD_FILTERS = {"original_height": 1024, "original_width": 1024, "pwatermark": 0.1}


def write_shards(folder: Path, captions: Mapping[Path, str], stated_size: tuple[int, int]) -> None:
    """Every other picture goes into the second shard, and a lone one into both. The size is a height and a width."""
    about = json.dumps({"height": stated_size[0], "width": stated_size[1], **_FOR_OLD_FILTERS})
    for number in (0, 1):
        with tarfile.open(folder / f"{number}.tar", "w") as shard:
            for picture in list(captions)[number::2] or captions:
                files = {"png": picture.read_bytes(), "txt": captions[picture].encode(), "json": about.encode()}
                for suffix, content in files.items():
                    entry = tarfile.TarInfo(f"{picture.stem}.{suffix}")
                    entry.size = len(content)
                    shard.addfile(entry, BytesIO(content))
