"""What a target knows of upstream's code, as digests. tools/known.py writes the file, and docs/architecture.md explains it."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Iterable, Mapping

from diffmend.errors import FormatError
from diffmend.patchfile.patch import Patch
from diffmend.patchfile.textfile import Line, check_format, read_lines

KNOWN = "known.txt"
FORMAT = "2"
STOCK_FILES, STOCK_FUNCTIONS, SOUND_RESULTS = ":files", ":functions", ":results"  # in the place of a patch's name


def text_digest(kind: str, text: str, version: str = FORMAT) -> str:
    """Blank lines and line ends count for a result alone. Format 1 also left out the indentation."""
    if kind != SOUND_RESULTS and version == "1":
        text = " ".join(text.split())
    elif kind != SOUND_RESULTS:
        text = "\n".join(line.rstrip() for line in text.splitlines() if line.strip())
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:8]


class Known:
    def __init__(self, rows: Mapping[tuple[Path, str, str], str], versions: Mapping[Path, str]) -> None:
        self._rows = rows  # by the target's folder, the upstream path and the patch
        self._versions = versions  # of the format of each folder's file

    def has(self, kind: str, upstream_path: str, text: str) -> bool:
        """Whether some commit of upstream has this very file or function, or is patched into this text, which passed the checks."""
        for folder, version in self._versions.items():
            row = self._rows.get((folder, upstream_path, kind))
            if row and text_digest(kind, text, version) in row:
                return True
        return False

    def to(self, patch: Patch, upstream_path: str) -> list[str] | None:
        """The digests of the statements that the patch knows in this file, each `.attribute` and `[key]` that it reads
        and upstream defines there, and each `--flag=type` among those. None if the patch's folder does not say.
        """
        row = self._rows.get((patch.path.parent.parent, upstream_path, patch.name))
        return None if row is None else row.split()


def read_known(folders: Iterable[Path]) -> Known:
    rows, versions = {}, {}
    for path in (folder / KNOWN for folder in folders if (folder / KNOWN).is_file()):
        versions[path.parent] = "1"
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
                versions[path.parent] = fields[1]
            else:
                rows[path.parent, fields[0], fields[1]] = "".join(fields[2:])
    return Known(rows, versions)
