"""Reads the files of a checkout, and no file outside it."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from diffmend.errors import Conflict

RECORD_FOLDER = ".diffmend"
SIZE_LIMIT = 2 * 1024 * 1024


def path_fault(name: str) -> str:
    """Why a patch or a record may not name this path, or an empty string."""
    parts = name.split("/")
    if any(part in ("", ".", "..") for part in parts) or any(mark in name for mark in "\\:\0"):
        return (
            f"the path '{name}' may leave the checkout; write it from the checkout's root, with '/' and without '..'"
        )
    if any(part.lower().rstrip(". ") in (".git", RECORD_FOLDER) for part in parts):
        return f"the path '{name}' lies in a folder that belongs to git or to diffmend"
    return ""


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
