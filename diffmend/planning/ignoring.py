"""Reads the comments `# diffmend: ignore[NAME]`, by which a user silences a finding and keeps its fix out of a file.

A file has at most one finding of each patch. So the comment counts wherever it stands in that file, and goes on working
when a later release reports the fault at another line.
"""

from __future__ import annotations

import re

_COMMENT = re.compile(r"(?i)#[ \t]*diffmend[ \t]*:[ \t]*ignore[ \t]*\[([^\]\n]*)\]")


def ignored_in(text: str) -> set[str]:
    names: set[str] = set()
    for listed in _COMMENT.findall(text):
        names.update(listed.replace(",", " ").lower().split())
    return names
