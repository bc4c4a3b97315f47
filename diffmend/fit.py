"""The state of one patch in one file, and the edits that it would make."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from diffmend import hunks, imports
from diffmend.edits import Edit
from diffmend.errors import Conflict
from diffmend.patch import Anchor, FilePatch
from diffmend.scopes import top_level
from diffmend.shape import Shape
from diffmend.source import NEWLINE, Source

PENDING, APPLIED, NOT_NEEDED, ABSENT, CONFLICT = "pending", "applied", "not-needed", "absent", "conflict"


class Fit(NamedTuple):
    state: str
    detail: str = ""
    edits: Sequence[Edit] = ()


def fit(part: FilePatch, source: Source | None) -> Fit:
    """`source` is None where the file does not exist."""
    try:
        if part.new_text is not None:
            return _new_file(part.new_text, source)
        return _fit(part, source) if source else Fit(ABSENT)
    except Conflict as conflict:
        return Fit(CONFLICT, str(conflict))


def _new_file(text: str, source: Source | None) -> Fit:
    if source is None:
        return Fit(PENDING, edits=[Edit(0, 0, text)])
    if NEWLINE.sub("\n", source.text) != text:
        raise source.conflict(1, "the fix adds this file, but another one of that name is here; rename yours")
    return Fit(APPLIED)


def _fit(part: FilePatch, source: Source) -> Fit:
    done = [max(hunks.applied_at(source, shape) for shape in variants) for variants in part.hunks]
    if any(done) and all(line or _is_idle(source, variants) for line, variants in zip(done, part.hunks)):
        return _applied(part, source, max(done))
    for shape, note in part.fixed_if:
        line = hunks.line_of(source, shape)
        if line:
            return Fit(NOT_NEEDED, f"{source.path}:{line}: {note or 'mended already'}")
    if any(done):
        raise source.conflict(max(done), "a part of this fix is here already; finish it or take it out")
    for shape, note in part.conflict_if:
        line = hunks.line_of(source, shape)
        if line:
            raise source.conflict(line, note or "this code has a fix of its own; take it out, or skip the patch")
    sites = [hunks.site_of(source, variants) for variants in part.hunks]
    edits = [edit for site in sites for edit in site.edits]
    if sites and not edits:
        return Fit(NOT_NEEDED, f"{source.path}:{sites[0].line}: mended already")
    hunks.check_names(source, sites, {need.name for need in part.needs})
    edits += imports.provide(source, part.needs, min((edit.start for edit in edits), default=len(source.text)))
    return Fit(PENDING, edits=edits) if edits else Fit(APPLIED if part.edits else NOT_NEEDED)


def _is_idle(source: Source, variants: list[Shape | Anchor]) -> bool:
    """Whether a variant that changes nothing matches."""
    return any(hunks.line_of(source, shape) for shape in variants if all(line.sign == " " for line in shape.lines))


def _applied(part: FilePatch, source: Source, line: int) -> Fit:
    for need in part.needs:
        if need.name not in top_level(source).bound:
            raise source.conflict(line, f"this fix is here, but `{need.name}`, which it needs, is not")
    changed = [need.name for need in part.needs if not need.is_import and not imports.has(source, need)]
    return Fit(APPLIED, f"{source.path}: `{changed[0]}` is not this release's version" if changed else "")
