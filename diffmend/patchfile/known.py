"""Reads `known.txt`, by which diffmend tells upstream's code from the user's edits without holding any of that code.

`tools/known.py` writes the file. It goes through every version of each patched file in upstream's history, and stores
short digests. A row is an upstream path, a key, and digests:

    PATH PATCH      of the statements that the patch depends on, in every version that it fits
    PATH :files     of whole versions of the file
    PATH :functions of the functions that some patch touches
    PATH :results   of the patched versions that passed every check

The first kind makes a fix safe: a statement that the fix depends on and that has no digest here is the user's, so the
fix is a conflict. The others save time, and let `apply` say which touched functions the user has edited.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Iterable, Mapping

from diffmend.errors import FormatError
from diffmend.patchfile.patch import Patch
from diffmend.patchfile.textfile import Line, check_format, read_lines

KNOWN = "known.txt"
FORMAT = "2"
STOCK_FILES, STOCK_FUNCTIONS, SOUND_RESULTS = ":files", ":functions", ":results"


def text_digest(kind: str, text: str, version: str = FORMAT) -> str:
    """A result must be the same to the byte. For the other kinds, blank lines and line ends do not count."""
    if kind != SOUND_RESULTS and version == "1":
        text = " ".join(text.split())  # format 1 ignored the indentation too
    elif kind != SOUND_RESULTS:
        text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


class Known:
    def __init__(self, rows: Mapping[tuple[Path, str, str], str], versions: Mapping[Path, str]) -> None:
        self._rows = rows  # by the target's folder, the upstream path and the patch
        self._versions = versions  # of the format of each folder's file

    def has(self, kind: str, upstream_path: str, text: str) -> bool:
        """Whether the row of this kind, such as STOCK_FILES, has the digest of this text."""
        for folder, version in self._versions.items():
            row = self._rows.get((folder, upstream_path, kind))
            if row and text_digest(kind, text, version) in row:
                return True
        return False

    def row_of(self, patch: Patch, upstream_path: str) -> list[str] | None:
        """Return what the patch knows of upstream's file, or None if the patch's folder has no row for it.

        The row holds the digests of statements, each `.attribute` and `[key]` that the new code reads and upstream
        defines in this file, and `--flag=type` for the flags among those.
        """
        row = self._rows.get((patch.target_folder, upstream_path, patch.name))
        return None if row is None else row.split()


def read_known(folders: Iterable[Path]) -> Known:
    rows, versions = {}, {}
    for folder in folders:
        path = folder / KNOWN
        if not path.is_file():
            continue
        versions[folder] = "1"
        for number, text in read_lines(path):
            fields = text.split(maxsplit=2)
            if not fields or text.startswith("#"):
                continue
            if len(fields) < 2:
                raise FormatError(
                    path, number, "a row starts with a path and a patch; tools/known.py writes this file"
                )
            if fields[0] == "Format:":
                check_format(path, Line(number, fields[1]), ("1", FORMAT))
                versions[folder] = fields[1]
            else:
                rows[folder, fields[0], fields[1]] = "".join(fields[2:])
    return Known(rows, versions)
