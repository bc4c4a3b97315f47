"""Unified diffs, which are rendered when they are asked for and never stored."""

from __future__ import annotations

import difflib
import io
import os


def unified(path: str, before: bytes | None, after: bytes | None) -> bytes:
    """Without a `diff --git` line: with one, `git apply` in a plain folder inside another repository does nothing."""
    old_name = b"/dev/null" if before is None else b"a/" + os.fsencode(path)
    new_name = b"/dev/null" if after is None else b"b/" + os.fsencode(path)
    # Git ends a line at \n alone, unlike `splitlines`.
    old, new = (io.BytesIO(data or b"").readlines() for data in (before, after))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
