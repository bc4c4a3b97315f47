"""Merges the user's changes of a script with upstream's, and marks what the user must settle."""

from __future__ import annotations

import re
from typing import NamedTuple

from diffmend.rebase.clashes import clashes_in
from diffmend.rebase.origins import Version
from diffmend.syntax.source import NEWLINE, Source
from diffmend.upstream import merge_texts

_OPENING = "<<<<<<< "


class Merge(NamedTuple):
    text: str
    conflicts: list[int]  # the line of each opening marker


def merged(own: Source, origin: Version, pinned: Version, version_check: str) -> Merge:
    """The result has the line ends of the user's file. `version_check` is the call that refuses an older library."""
    mine, old, new = (NEWLINE.sub("\n", text) for text in (own.text, origin.text, pinned.text))
    if version_check:
        mine, old = _with_check_of(new, version_check, mine), _with_check_of(new, version_check, old)
    text = merge_texts([mine, old, new], own.path, pinned.name)
    if not _conflicts_in(text) and text != new:
        clashes = clashes_in(*(Source(own.path, each) for each in (text, mine, old, new)))
        text = _marked(text, clashes, own.path, pinned.name)
    return Merge(text.replace("\n", own.eol), _conflicts_in(text))


def _with_check_of(pinned: str, call: str, text: str) -> str:
    """Every release changes that line, and many owners change it or take it out. That is not worth a conflict."""
    line = re.compile(rf"(?m)^{re.escape(call)}\(.*\)$")
    wanted = line.search(pinned)
    return line.sub(lambda _: wanted[0], text) if wanted else text


def _marked(text: str, clashes: dict[tuple[int, int], str], own_name: str, pinned_name: str) -> str:
    """Put each clash between markers, with its reason in the last. One that lies within another is left to that one."""
    lines, free_from = text.split("\n"), 0
    for (first, last), reason in sorted(clashes.items()):
        if first > free_from:
            lines[first - 1] = f"{_OPENING}{own_name}\n{lines[first - 1]}"
            lines[last - 1] += f"\n=======\n>>>>>>> {pinned_name}: {reason}"
            free_from = last
    return "\n".join(lines)


def _conflicts_in(text: str) -> list[int]:
    return [number for number, line in enumerate(text.split("\n"), 1) if line.startswith(_OPENING)]
