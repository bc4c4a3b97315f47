"""An edit replaces one range of a text and leaves every other character alone.

Matching turns a patch into edits, the record stores them, and `revert` undoes them. Each edit names the patches that
own it, because several patches may need the same import.
"""

from __future__ import annotations

from typing import Collection, Iterable, NamedTuple

# The `rank` of an edit says what goes first where several insertions meet at one offset. Lines that go below a
# statement have a negative rank, so that they come before all of these, the most deeply indented first.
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
    """Return the text with the edits made. They must be in order, and must not overlap."""
    parts, position = [], 0
    for edit in edits:
        parts += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(parts) + text[position:]


def spans_after(edits: Iterable[Edit]) -> list[tuple[int, int]]:
    """Return where the text of each edit stands once all of them are made."""
    spans, shift = [], 0
    for edit in edits:
        spans.append((edit.start + shift, edit.start + shift + len(edit.text)))
        shift += len(edit.text) - (edit.end - edit.start)
    return spans


def share(edits: Iterable[Edit]) -> list[Edit]:
    """Merge the edits that add the same import or function into one edit with all their owners."""
    merged: dict[object, Edit] = {}
    for index, edit in enumerate(edits):
        identity = (edit.key, edit.text.strip()) if edit.key else index
        first = merged.setdefault(identity, edit)
        merged[identity] = first._replace(owners=tuple(sorted({*first.owners, *edit.owners})))
    return in_order(merged.values())


def without_owners(edits: Iterable[Edit], names: Collection[str]) -> list[Edit]:
    """Return the edits that remain when the named patches are taken out."""
    remaining = []
    for edit in edits:
        owners = tuple(name for name in edit.owners if name not in names)
        if owners:
            remaining.append(edit._replace(owners=owners))
    return remaining


def owners_of(edits: Iterable[Edit]) -> set[str]:
    names: set[str] = set()
    for edit in edits:
        names.update(edit.owners)
    return names


def clash(edits: list[Edit]) -> tuple[Edit, Edit] | None:
    """Return two edits that overlap, or that give one name two definitions."""
    keyed: dict[str, Edit] = {}
    for index, edit in enumerate(edits):
        if index and edit.start < edits[index - 1].end:
            return edits[index - 1], edit
        if edit.key and keyed.setdefault(edit.key, edit) is not edit:
            return keyed[edit.key], edit
    return None
