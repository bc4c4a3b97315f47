"""Reads the files of a checkout, and no file outside it."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from diffmend.errors import Conflict
from diffmend.system.layout import path_fault

SIZE_LIMIT = 2 * 1024 * 1024


class Tree:
    """A checkout, or with `only` the folder of one copied script: (its name, the upstream path that it stands for)."""

    def __init__(self, root: Path, only: tuple[str, str] | None = None) -> None:
        self.shown = root
        self.root = Path(os.path.realpath(root))
        self.only = only

    def name_for(self, upstream_path: str) -> str | None:
        """The file that stands for an upstream path here, if any does."""
        if self.only is None:
            return upstream_path
        return self.only[0] if upstream_path == self.only[1] else None

    def checkout_around(self) -> Path | None:
        """The folder in which the one script has its upstream path, if there is one."""
        if not (self.only and (self.root / self.only[0]).as_posix().endswith(f"/{self.only[1]}")):
            return None
        depth = self.only[1].count("/")
        whole = Path(os.path.normpath(self.shown.joinpath(*[".."] * depth)))
        return whole if whole.resolve() == (self.root / self.only[0]).parents[depth] else None

    def locate(self, name: str) -> Path:
        """The real file behind a name. A link within the checkout is followed, so that a write keeps the link."""
        path = Path(os.path.realpath(self.root / name))
        if self.root not in path.parents:
            raise Conflict(f"{name}: a link leads out of the checkout, to {path}; patch that file with --file")
        if path != self.root / name and path_fault(path.relative_to(self.root).as_posix()):
            raise Conflict(f"{name}: a link leads to {path}, which diffmend does not write")
        return path

    def read(self, name: str) -> bytes | None:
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
