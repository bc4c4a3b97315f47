"""A `Tree` is what a command works on: a whole checkout, or one copied script that stands for an upstream file.

All reads of the user's files go through it. It follows no link out of the checkout, and refuses files that are too large.
"""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import NamedTuple

from diffmend.errors import Conflict
from diffmend.system.layout import path_fault

SIZE_LIMIT = 2 * 1024 * 1024


class SingleFile(NamedTuple):
    name: str  # within the tree's folder
    upstream_path: str  # of the file that it is a copy of


class Tree:
    def __init__(self, root: Path, single: SingleFile | None = None) -> None:
        self.shown = root  # as the user spelt it, for messages
        self.root = Path(os.path.realpath(root))
        self.single = single  # None for a whole checkout

    def name_for(self, upstream_path: str) -> str | None:
        """Return the file that stands for an upstream path here, if any does."""
        if self.single is None:
            return upstream_path
        return self.single.name if upstream_path == self.single.upstream_path else None

    def checkout_around(self) -> Path | None:
        """Return the folder in which the single script has its upstream path, if there is one."""
        if not self.single:
            return None
        file = self.root / self.single.name
        if not file.as_posix().endswith(f"/{self.single.upstream_path}"):
            return None
        depth = self.single.upstream_path.count("/")
        checkout = Path(os.path.normpath(self.shown / ("../" * depth)))
        return checkout if checkout.resolve() == file.parents[depth] else None

    def locate(self, name: str) -> Path:
        """Return the real file behind a name. A link within the checkout is followed, so that a write keeps the link."""
        path = Path(os.path.realpath(self.root / name))
        if self.root not in path.parents:
            raise Conflict(f"{name}: a link leads out of the checkout, to {path}; patch that file with --file")
        if path != self.root / name and path_fault(path.relative_to(self.root).as_posix()):
            raise Conflict(f"{name}: a link leads to {path}, which diffmend does not write")
        return path

    def read(self, name: str) -> bytes | None:
        """Return None for a file that does not exist."""
        path = self.locate(name)
        try:
            info = path.stat()
            if not stat.S_ISREG(info.st_mode):
                raise Conflict(f"{name}: not a plain file")
            if info.st_size > SIZE_LIMIT:
                raise Conflict(
                    f"{name}: {info.st_size} bytes is over the limit of {SIZE_LIMIT >> 20} MiB for a source file"
                )
            return path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise Conflict(f"{name}: cannot be read ({error.strerror})") from None
