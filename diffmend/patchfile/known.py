"""What a target knows of upstream's code, as digests. tools/known.py writes the file, and docs/architecture.md explains it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Iterable, Mapping

from diffmend.errors import FormatError
from diffmend.patchfile.patch import Patch
from diffmend.patchfile.textfile import Line, check_format, read_lines

KNOWN = "known.txt"
STOCK_FILES, STOCK_FUNCTIONS, SOUND_RESULTS = ":files", ":functions", ":results"  # in the place of a patch's name


def text_digest(kind: str, text: str) -> str:
    """Spaces and line ends count for a result alone."""
    text = text if kind == SOUND_RESULTS else " ".join(text.split())
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


class Known:
    def __init__(self, rows: Mapping[tuple[Path, str, str], str] | None = None) -> None:
        self._rows = rows or {}  # by the target's folder, the upstream path and the patch
        self._folders = {folder for folder, _, _ in self._rows}

    def has(self, kind: str, upstream_path: str, text: str) -> bool:
        """Whether some commit of upstream has this very file or function, or is patched into this text, which passed the checks."""
        rows = [self._rows.get((folder, upstream_path, kind), "") for folder in self._folders]
        return any(rows) and text_digest(kind, text) in " ".join(rows)

    def to(self, patch: Patch, upstream_path: str) -> list[str] | None:
        """The digests of the statements that the patch knows in this file, each `.attribute` and `[key]` that it reads
        and upstream defines there, and each `--flag=type` among those. None if the patch's folder does not say.
        """
        row = self._rows.get((patch.path.parent.parent, upstream_path, patch.name))
        return None if row is None else row.split()


def read_known(folders: Iterable[Path]) -> Known:
    rows = {}
    for path in (folder / KNOWN for folder in folders if (folder / KNOWN).is_file()):
        for number, text in read_lines(path):
            fields = text.split(maxsplit=2)
            if not fields or text.startswith("#"):
                continue
            if len(fields) < 2:
                raise FormatError(
                    path, number, "a row starts with a path and a patch; tools/known.py writes this file"
                )
            if fields[0] == "Format:":
                check_format(path, Line(number, fields[1]))
            else:
                rows[path.parent, fields[0], fields[1]] = "".join(fields[2:])
    return Known(rows)
