"""The state of one patch in one file, and the edits that it would make."""

from __future__ import annotations

import ast
import re
from typing import Collection, NamedTuple, Sequence

from diffmend.errors import Conflict
from diffmend.matching import assumptions, flag_types, hunks, imports, names
from diffmend.matching.flow import Tie, ties_of
from diffmend.matching.hunks import Site
from diffmend.matching.running import refuse_unbound_names, refuse_unused_code
from diffmend.matching.steps import Step, steps_of
from diffmend.matching.strangers import refuse_missing_words, refuse_strangers
from diffmend.patchfile import Anchor, FilePatch, Shape
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import top_level
from diffmend.syntax.source import NEWLINE, Source

STATES = CONFLICT, PENDING, APPLIED, NOT_NEEDED, ABSENT = "conflict", "pending", "applied", "not-needed", "absent"


class Fit(NamedTuple):
    state: str
    detail: str = ""
    edits: Sequence[Edit] = ()
    removed: Collection[str] = ()  # names that the edits leave without their definition, in an edited file


def fit(part: FilePatch, source: Source | None, known: Sequence[str] | None = None, is_stock: bool = False) -> Fit:
    """`source` is None where the file does not exist. `known` is what the patch knows of upstream's file, if anything."""
    try:
        if part.new_text is not None:
            return _new_file(part.new_text, source)
        if source is None:
            return Fit(ABSENT)
        with source.bounded():
            found = locate(part, source)
            if not isinstance(found, Fit):
                return _checked(part, source, found, known, is_stock)
            if found.state == NOT_NEEDED and known is not None:
                names.refuse_moved_assert(source, part)
            return found
    except Conflict as conflict:
        return Fit(CONFLICT, str(conflict))


def ties_at(source: Source, sites: list[Site], part: FilePatch) -> dict[ast.stmt, Tie]:
    """The statements that must be upstream's for the patch to go in at these sites."""
    return ties_of(_steps_at(sites, part.free), assumptions.tied_statements(source, sites, part))


def _steps_at(sites: list[Site], free: Collection[str] = ()) -> list[Step]:
    matched = [(site.shape, site.match) for site in sites if isinstance(site.shape, Shape) and site.match]
    return [step for shape, match in matched for step in steps_of(shape, match, free)]


def _new_file(text: str, source: Source | None) -> Fit:
    if source is None:
        return Fit(PENDING, edits=[Edit(0, 0, text)])
    if NEWLINE.sub("\n", source.text) != text:
        raise source.conflict(1, "the fix adds this file, but another one of that name is here; rename yours")
    return Fit(APPLIED)


def reads_as_applied(part: FilePatch, source: Source) -> bool:
    return not part.hunks or _is_whole(part, source, _lines_of_new_code(part, source))


def _lines_of_new_code(part: FilePatch, source: Source) -> list[int]:
    return [max(hunks.applied_at(source, shape) for shape in variants) for variants in part.hunks]


def _is_whole(part: FilePatch, source: Source, done: list[int]) -> bool:
    return any(done) and all(line or _is_idle(source, variants) for line, variants in zip(done, part.hunks))


def locate(part: FilePatch, source: Source) -> list[Site] | Fit:
    """Where the hunks go, or else why they need not. Raises Conflict."""
    try:
        return _locate(part, source)
    except Conflict:
        source.tree  # noqa: B018 (a file that does not parse is no evidence)
        featureless = _featureless(part, source)
        if featureless:
            return featureless
        raise


def _without_site(part: FilePatch, source: Source, variants: list[Shape | Anchor]) -> Fit:
    featureless = _featureless(part, source)
    if not featureless:
        raise hunks.miss(source, variants)
    return featureless


def _featureless(part: FilePatch, source: Source) -> Fit | None:
    lacking = (name for name, words in part.features.items() if hunks.lacks(source, words))
    return next((Fit(NOT_NEEDED, f"this script has no {name}") for name in lacking), None)


def _adds(variants: list[Shape | Anchor]) -> bool:
    return any(line.sign == "+" for shape in variants for line in shape.lines)


def _locate(part: FilePatch, source: Source) -> list[Site] | Fit:
    done = _lines_of_new_code(part, source)
    if _is_whole(part, source, done):
        # That code is gone does not say that it was ever there.
        has_trace = any(map(_adds, part.hunks))
        return (None if has_trace else _featureless(part, source)) or _applied(part, source, max(done))
    for shape, _ in part.applied_if:
        line = hunks.line_of(source, shape)
        if line:
            advice = "to get this one, restore the file from your version control and apply"
            return Fit(APPLIED, f"{source.path}:{line}: an earlier version of this fix is in; {advice}")
    for shape, note in part.fixed_if:
        line = hunks.line_of(source, shape)
        if line:
            return Fit(NOT_NEEDED, f"{source.path}:{line}: {note or 'mended already'}")
    for line, variants in zip(done, part.hunks):
        if line and _adds(variants) and not _is_idle(source, variants):
            raise source.conflict(line, "a part of this fix is here already; finish it or take it out")
    for shape, note in part.conflict_if:
        line = hunks.line_of(source, shape)
        if line:
            raise source.conflict(line, note or "this code has a fix of its own; take it out, or skip the patch")
    sites = []
    for variants in part.hunks:
        site = hunks.site_of(source, variants)
        if not site:
            return _without_site(part, source, variants)
        sites.append(site)
    if sites and not any(site.edits for site in sites):
        return Fit(NOT_NEEDED, f"{source.path}:{sites[0].line}: mended already")
    assumptions.refuse_unproven(source, part)
    return sites


def _checked(part: FilePatch, source: Source, sites: list[Site], known: Sequence[str] | None, is_stock: bool) -> Fit:
    names.check_names(source, sites, part)
    if not is_stock:
        refuse_unbound_names(_steps_at(sites))
    words = names.words_read(sites, part)
    if known is None:
        names.check_flags(source, sites, words)
    else:
        refuse_missing_words(source, sites, words - names.words_read_already(sites), known)
        if not is_stock:
            flag_types.refuse_other_types(source, words, known)
            refuse_unused_code(source, _steps_at(sites))
            refuse_strangers(source, ties_at(source, sites, part), known)
    edits = [edit for site in sites for edit in site.edits]
    edits += imports.provide(source, part.needs, min((edit.start for edit in edits), default=len(source.text)))
    if not edits:
        return Fit(APPLIED if part.edits else NOT_NEEDED)
    return Fit(PENDING, "", edits, () if is_stock else names.names_removed(sites))


def _is_idle(source: Source, variants: list[Shape | Anchor]) -> bool:
    """Whether a variant that changes nothing matches."""
    return any(hunks.line_of(source, shape) for shape in variants if all(line.sign == " " for line in shape.lines))


def _applied(part: FilePatch, source: Source, line: int) -> Fit:
    for need in part.needs:
        # An earlier version of a plugin function may have needed less.
        if need.name not in top_level(source).bound and re.search(rf"(?<![\w.]){need.name}\b", source.text):
            raise source.conflict(line, f"this fix is here, but `{need.name}`, which it needs, is not")
    changed = [need.name for need in part.needs if not need.is_import and not imports.has(source, need)]
    return Fit(APPLIED, f"{source.path}: `{changed[0]}` is not this release's version" if changed else "")
