"""Works out the state of one patch in one file, and the edits that would put it in.

Every state but `conflict` needs positive evidence. A patch is `applied` where its new code is found, `not-needed` where
another fix is recognised or the feature is missing, and `pending` where each hunk has exactly one place and all checks
pass. That a hunk merely fails to match is a conflict.
"""

from __future__ import annotations

import ast
import re
from typing import Collection, NamedTuple, Sequence

from diffmend.errors import Conflict
from diffmend.matching import assumptions, flag_types, imports, names
from diffmend.matching.flow import Dependency, dependencies_of
from diffmend.matching.placed import placed_changes
from diffmend.matching.reachability import name_if_all_unused, refuse_unbound_names, refuse_unused_code
from diffmend.matching.sites import PARTLY_APPLIED, Site, applied_at, lacks, line_of, miss, sites_of
from diffmend.matching.user_code import refuse_missing_words, refuse_user_statements
from diffmend.patchfile import FilePatch, Variant
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import top_level
from diffmend.syntax.source import NEWLINE, Source

CONFLICT, PENDING, APPLIED, NOT_NEEDED, ABSENT = "conflict", "pending", "applied", "not-needed", "absent"
STATES = (CONFLICT, PENDING, APPLIED, NOT_NEEDED, ABSENT)  # the most urgent first


class Fit(NamedTuple):
    state: str
    detail: str = ""
    edits: Sequence[Edit] = ()
    removed: Collection[str] = ()  # in an edited file, the names that the edits leave without their definition


def fit(part: FilePatch, source: Source | None, known: Sequence[str] | None = None, is_stock: bool = False) -> Fit:
    """Hold a patch against a file. `source` is None where the file does not exist.

    `known` is the patch's row of known.txt, if it has one. `is_stock` says that the file is upstream's own at some
    commit, so that it holds no code of the user's.
    """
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


def locate(part: FilePatch, source: Source) -> list[Site] | Fit:
    """Return where the hunks go, or else the state that says why they need not go in. Raise Conflict otherwise."""
    try:
        return _locate(part, source)
    except Conflict:
        source.tree  # noqa: B018 (a file that does not parse is no evidence, so let that conflict out)
        without_feature = _without_feature(part, source)
        if without_feature:
            return without_feature
        raise


def dependencies_at(source: Source, sites: list[Site], part: FilePatch) -> dict[ast.stmt, Dependency]:
    """Return the statements that must be upstream's for the patch to go in at these sites."""
    found = dependencies_of(placed_changes(sites, part.free), assumptions.declared_dependencies(source, sites, part))
    allowed = assumptions.allowed_statements(source, part)
    return {node: dependency for node, dependency in found.items() if node not in allowed}


def reads_as_applied(part: FilePatch, source: Source) -> bool:
    return not part.hunks or _is_all_in(part, source, _lines_of_new_code(part, source))


def _new_file(text: str, source: Source | None) -> Fit:
    if source is None:
        return Fit(PENDING, edits=[Edit(0, 0, text)])
    if NEWLINE.sub("\n", source.text) != text:
        raise source.conflict(1, "the fix adds this file, but another one of that name is here; rename yours")
    return Fit(APPLIED)


def _locate(part: FilePatch, source: Source) -> list[Site] | Fit:
    new_code_lines = _lines_of_new_code(part, source)
    if _is_all_in(part, source, new_code_lines):
        # A patch that only deletes leaves no trace. That its old code is gone does not say that it was ever there.
        without_feature = None if _adds_code(part.variants) else _without_feature(part, source)
        return without_feature or _applied(part, source, max(new_code_lines))
    recognised = _other_fix(part, source)
    if recognised:
        return recognised
    for line, variants in zip(new_code_lines, part.hunks):
        if line and _adds_code(variants) and not _has_nothing_to_do(source, variants):
            raise source.conflict(line, PARTLY_APPLIED)
    for variant, note in part.conflict_if:
        line = line_of(source, variant)
        if line:
            raise source.conflict(line, note or "this code has a fix of its own; take it out, or skip the patch")
    by_hunk = []
    for variants in part.hunks:
        found = sites_of(source, variants)
        if not found:
            # This comes first only to save time: the search for the nearest miss is slow.
            without_feature = _without_feature(part, source)
            if without_feature:
                return without_feature
            raise miss(source, variants)
        by_hunk.append(found)
    sites = _without_repeats(source, part, by_hunk)
    if sites and not any(site.edits for site in sites):
        return Fit(NOT_NEEDED, f"{source.path}:{sites[0].line}: mended already")
    assumptions.refuse_unproven(source, part)
    return sites


def _without_repeats(source: Source, part: FilePatch, by_hunk: list[list[Site]]) -> list[Site]:
    """The `or-each` of one hunk may also fit the place of another. If it fits nowhere else, its own code is not found."""
    sites = [site for found in by_hunk for site in found if not (site.is_one_of_many and site.edits)]
    taken = [site.edits for site in sites]
    for variants, found in zip(part.hunks, by_hunk):
        if not (found[0].is_one_of_many and found[0].edits):
            continue
        if all(site.edits in taken for site in found):
            raise miss(source, variants)
        sites += [site for site in found if site.edits not in [each.edits for each in sites]]
    return sites


def _lines_of_new_code(part: FilePatch, source: Source) -> list[int]:
    """Return, for each hunk, the line at which its new code stands already, or 0."""
    lines = []
    for variants in part.hunks:
        lines.append(max(applied_at(source, variant) for variant in variants))
    return lines


def _is_all_in(part: FilePatch, source: Source, new_code_lines: list[int]) -> bool:
    if not any(new_code_lines):
        return False
    return all(line or _has_nothing_to_do(source, variants) for line, variants in zip(new_code_lines, part.hunks))


def _adds_code(variants: list[Variant]) -> bool:
    return any("+" in _signs(variant) for variant in variants)


def _has_nothing_to_do(source: Source, variants: list[Variant]) -> bool:
    """Whether a variant that changes nothing matches."""
    return any(_signs(variant) == {" "} and line_of(source, variant) for variant in variants)


def _signs(variant: Variant) -> set[str]:
    return {line.sign for line in variant.lines}


def _without_feature(part: FilePatch, source: Source) -> Fit | None:
    for name, words in part.features.items():
        if lacks(source, words):
            return Fit(NOT_NEEDED, f"this script has no {name}")
    return None


def _other_fix(part: FilePatch, source: Source) -> Fit | None:
    """Recognise an earlier version of this fix, or somebody else's fix of the same fault."""
    for variant, _ in part.applied_if:
        line = line_of(source, variant)
        if line:
            advice = "to get this one, restore the file from your version control and apply"
            return Fit(APPLIED, f"{source.path}:{line}: an earlier version of this fix is in; {advice}")
    for variant, note in part.fixed_if:
        line = line_of(source, variant)
        if line:
            return Fit(NOT_NEEDED, f"{source.path}:{line}: {note or 'mended already'}")
    return None


def _applied(part: FilePatch, source: Source, line: int) -> Fit:
    for need in part.needs:
        # An earlier version of a plugin function may have needed less, so a name counts only if the file uses it.
        if need.name not in top_level(source).bound and re.search(rf"(?<![\w.]){need.name}\b", source.text):
            raise source.conflict(line, f"this fix is here, but `{need.name}`, which it needs, is not")
    for need in part.needs:
        if not need.is_import and not imports.has(source, need):
            return Fit(APPLIED, f"{source.path}: `{need.name}` is not this release's version")
    return Fit(APPLIED)


def _checked(part: FilePatch, source: Source, sites: list[Site], known: Sequence[str] | None, is_stock: bool) -> Fit:
    """Raise Conflict unless the fix is right at these sites, whatever else the file holds."""
    unused = "" if is_stock or known is None else name_if_all_unused(source, placed_changes(sites))
    if unused:
        return Fit(NOT_NEEDED, f"nothing in this script uses `{unused}`")
    names.check_names(source, sites, part)
    if not is_stock:
        refuse_unbound_names(placed_changes(sites))
    words = names.words_read(sites, part)
    if known is None:
        names.check_flags(source, sites, words)
    else:
        refuse_missing_words(source, sites, words - names.words_read_already(sites), known)
        if not is_stock:
            flag_types.refuse_other_types(source.flags_module or source, words, known)
            refuse_unused_code(source, placed_changes([site for site in sites if not site.is_one_of_many]))
            refuse_user_statements(source, dependencies_at(source, sites, part), known)
    edits = []
    for site in sites:
        edits += site.edits
    first_use = min((edit.start for edit in edits), default=len(source.text))
    edits += imports.provide(source, part.needs, first_use)
    if not edits:
        return Fit(APPLIED if part.edits else NOT_NEEDED)
    return Fit(PENDING, "", edits, removed=() if is_stock else names.names_removed(sites))
