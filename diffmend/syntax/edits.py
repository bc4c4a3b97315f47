"""Edits: replacements of a range of a text that leave every other character alone."""

from __future__ import annotations

from typing import Iterable, NamedTuple

# What goes first where insertions meet at one offset. Lines that end a block have a negative rank, the deepest first.
IMPORT, DEFINITION, BEFORE = range(3)


class Edit(NamedTuple):
    start: int
    end: int
    text: str
    rank: int = BEFORE
    key: str = ""  # names an import or a function, which a file gets once however many patches need it
    owners: tuple[str, ...] = ()


def in_order(edits: Iterable[Edit]) -> list[Edit]:
    return sorted(edits, key=lambda edit: (edit.start, edit.end, edit.rank, edit.key, edit.owners))


def splice(text: str, edits: Iterable[Edit]) -> str:
    """The text with the edits made. They must be in order, and must not overlap."""
    parts, position = [], 0
    for edit in edits:
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + text[position:]


def spans_after(edits: Iterable[Edit]) -> list[tuple[int, int]]:
    """Where each edit's text stands once all are made."""
    spans, shift = [], 0
    for edit in edits:
        spans.append((edit.start + shift, edit.start + shift + len(edit.text)))
        shift += len(edit.text) - (edit.end - edit.start)
    return spans


def share(edits: Iterable[Edit]) -> list[Edit]:
    """Merges the edits that add the same import or function."""
    merged: dict[object, Edit] = {}
    for index, edit in enumerate(edits):
        identity = (edit.key, edit.text.strip()) if edit.key else index
        first = merged.setdefault(identity, edit)
        merged[identity] = first._replace(owners=tuple(sorted({*first.owners, *edit.owners})))
    return in_order(merged.values())


def clash(edits: list[Edit]) -> tuple[Edit, Edit] | None:
    """Two edits that overlap, or that give one name two definitions."""
    keyed: dict[str, Edit] = {}
    for index, edit in enumerate(edits):
        if index and edit.start < edits[index - 1].end:
            return edits[index - 1], edit
        if edit.key and keyed.setdefault(edit.key, edit) is not edit:
            return keyed[edit.key], edit
    return None
