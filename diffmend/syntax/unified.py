"""Renders the change of one file as a unified diff, for `diff` and for the commits of `pr`."""

from __future__ import annotations

import difflib
import io
import os


def unified(path: str, before: bytes | None, after: bytes | None) -> bytes:
    """None stands for a file that does not exist.

    The diff has no `diff --git` line. With one, `git apply` does nothing in a plain folder inside another repository.
    """
    old_name = b"/dev/null" if before is None else b"a/" + os.fsencode(path)
    new_name = b"/dev/null" if after is None else b"b/" + os.fsencode(path)
    # Git ends a line at \n alone, unlike `splitlines`.
    old = io.BytesIO(before or b"").readlines()
    new = io.BytesIO(after or b"").readlines()
    lines = []
    for line in difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name):
        lines.append(line)
        if not line.endswith(b"\n"):
            lines.append(b"\n\\ No newline at end of file\n")
    return b"".join(lines)
