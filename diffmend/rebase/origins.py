"""Finds the version of upstream's script that a copy was made from."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from diffmend.errors import UserError
from diffmend.patchfile import Pin
from diffmend.syntax.source import decode
from diffmend.upstream import History


class Version(NamedTuple):
    name: str  # a release, a pin's label, or a commit
    text: str


def pinned_version(history: History, pin: Pin, path: str) -> Version:
    blob = history.blob_at(pin.commit, path)
    if not blob:
        raise UserError(f"the pin {pin.label} has no {path}; name another with --pin")
    return Version(pin.label, decode(path, history.read(blob))[0])


def origin_of(text: str, history: History, pin: Pin, path: str) -> Version:
    """Return the version that has the most lines in common with the text. Of equals, the oldest is the safest.

    If a newer one were taken, the copy would seem to undo upstream's later fixes, and the merge would keep it so.
    """
    changes = sorted(history.changes(path, [pin.commit]), key=lambda change: change.time)
    history.fetch(change.blob for change in changes)
    texts = {change.blob: decode(path, history.read(change.blob))[0] for change in changes}
    own = _lines_of(text)

    def distance(blob: str) -> tuple[int, bool]:
        theirs = _lines_of(texts[blob])
        return sum(((own - theirs) + (theirs - own)).values()), texts[blob] != text

    nearest = min(texts, key=distance)
    change = next(change for change in changes if change.blob == nearest)
    release = next((tag for tag in history.releases() if history.blob_at(tag, path) == nearest), "")
    name = release or f"commit {change.commit[:10]}"
    if change.time > history.time_of(pin.commit):
        raise UserError(f"this is a copy of {name}, which is newer than the pin {pin.label}; `scan --fix` mends it")
    return Version(name, texts[nearest])


def _lines_of(text: str) -> Counter[str]:
    """Layout and the kind of quotes do not count, since many a copy has met a formatter."""
    lines = ("".join(line.split()).replace("'", '"') for line in text.splitlines())
    return Counter(filter(None, lines))
