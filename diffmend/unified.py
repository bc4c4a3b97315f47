"""Unified diffs, which are rendered when they are asked for and never stored."""

from __future__ import annotations

import difflib
import io
import os

from diffmend.writer import Write


def unified(write: Write) -> bytes:
    """Without a `diff --git` line: with one, `git apply` in a plain folder inside another repository does nothing."""
    name = os.fsencode(write.name)
    old_name = b"/dev/null" if write.old is None else b"a/" + name
    new_name = b"/dev/null" if write.new is None else b"b/" + name
    # Git ends a line at \n alone, unlike `splitlines`.
    old, new = (io.BytesIO(data or b"").readlines() for data in (write.old, write.new))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
