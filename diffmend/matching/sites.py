"""Answers three questions about one hunk and one file: does it match, is it in already, and where does it go?

The place where a hunk goes is its *site*. A hunk must have exactly one, among all its variants, because a choice
between two places could be the wrong one. Only an `or-each` variant has several: it is right wherever it fits.
"""

from __future__ import annotations

import ast
from typing import Iterable, Iterator, NamedTuple

from diffmend.errors import Conflict, first_few
from diffmend.matching import misses
from diffmend.matching.matcher import Match, Matcher, search
from diffmend.matching.rewrite import edits_for
from diffmend.patchfile import Change, CodeVariant, TextVariant, Variant, has_word
from diffmend.syntax.edits import Edit
from diffmend.syntax.source import Source

PARTLY_APPLIED = "a part of this fix is here already; finish it or take it out"


class Site(NamedTuple):
    variant: Variant
    line: int
    edits: list[Edit]
    match: Match | None = None  # None for a text variant

    @property
    def is_one_of_many(self) -> bool:
        return isinstance(self.variant, CodeVariant) and self.variant.is_for_each


def changes_at(sites: list[Site]) -> Iterator[tuple[Site, Match, Change]]:
    """Yield each change of Python code that these sites make."""
    for site in sites:
        if isinstance(site.variant, CodeVariant) and site.match:
            for change in site.variant.changes:
                yield site, site.match, change


def lacks(source: Source, words: Iterable[str]) -> bool:
    """Whether the file has none of these words. `$_` in a word stands for a name, which may be dotted."""
    return not any(has_word(source.code, word) for word in words)


def line_of(source: Source, variant: Variant) -> int:
    """Return the line at which a variant without changes matches, or 0."""
    if isinstance(variant, CodeVariant):
        for match in search(source, variant.before, variant.scope):
            for node in variant.before.tracked:
                return int(match.found[node].lineno)
        return 0
    if variant.lacking:
        return 1 if lacks(source, [line.text for line in variant.lines]) else 0
    return min(_text_matches(source, variant, without="+"), default=0)


def applied_at(source: Source, variant: Variant) -> int:
    """Return the line at which all of the variant's new code stands in place of the old, or 0."""
    if isinstance(variant, TextVariant):
        return _text_applied_at(source, variant)
    matches = search(source, variant.after, variant.scope) if variant.changes else []
    if not matches:
        return 0
    new_nodes = []
    for match in matches:
        new_nodes += [match.found[node] for node in variant.parsed.added]
    # New code may hold the old, as f(x) holds x. Old code anywhere else means that the fault is still there.
    new_spans = [source.span(node) for node in new_nodes]
    old_matches = search(source, variant.before, variant.scope) if variant.parsed.removed else []
    for match in old_matches:
        for node in variant.parsed.removed:
            start, end = source.span(match.found[node])
            if not any(left <= start and end <= right for left, right in new_spans):
                return 0
    if variant.is_for_each and not variant.parsed.removed and _has_bare_place(source, variant, new_nodes):
        return 0
    return int(new_nodes[0].lineno) if new_nodes else matches[0].scope.line


def _has_bare_place(source: Source, variant: CodeVariant, new_nodes: list[ast.stmt]) -> bool:
    """The context of an insertion may still match once it is made. Return whether it does with no new code beside it."""
    beside = {line for node in new_nodes for line in (node.lineno, (node.end_lineno or 0) + 1)}
    return any(source.line_at(site.edits[0].start) not in beside for site in _code_sites(source, variant))


def sites_of(source: Source, variants: list[Variant]) -> list[Site]:
    """Return the one place where one variant matches, or else those of a last resort. Raise Conflict on a choice."""
    for_each = [variant for variant in variants if isinstance(variant, CodeVariant) and variant.is_for_each]
    lacking = [variant for variant in variants if isinstance(variant, TextVariant) and variant.lacking]
    sites = _distinct_sites(source, [variant for variant in variants if variant not in for_each + lacking])
    if not sites and any(line_of(source, variant) for variant in lacking):
        return [Site(lacking[0], 1, [])]
    if len(sites) != 1:
        for variant in for_each:
            everywhere = _distinct_sites(source, [variant])
            if everywhere and {site.line for site in sites} <= {site.line for site in everywhere}:
                _refuse_partly_applied(source, variant)
                return everywhere
    if len(sites) > 1:
        lines = sorted(site.line for site in sites)
        message = f"the patch fits in {len(sites)} ways (lines {first_few(lines, 5)}), and must fit in one"
        raise source.conflict(lines[0], message)
    if sites and isinstance(sites[0].variant, CodeVariant):
        _refuse_remains(source, sites[0].variant)
    return sites


def _distinct_sites(source: Source, variants: list[Variant]) -> list[Site]:
    """Two matches that make the same edits are one site."""
    sites: dict[object, Site] = {}
    for variant in variants:
        found = _code_sites(source, variant) if isinstance(variant, CodeVariant) else _text_sites(source, variant)
        for site in found:
            sites.setdefault(tuple(site.edits), site)
    return list(sites.values())


def _refuse_partly_applied(source: Source, variant: CodeVariant) -> None:
    for match in search(source, variant.after, variant.scope) if variant.parsed.added else []:
        raise source.conflict(match.found[variant.parsed.added[0]].lineno, PARTLY_APPLIED)


def miss(source: Source, variants: list[Variant]) -> Conflict:
    """Return the conflict for a hunk that has no site. It names the nearest thing that the file has."""
    if isinstance(variants[0], TextVariant):
        return misses.nearest_line(source, _text_of(variants[0], without="+"))
    expected = [variant for variant in variants if isinstance(variant, CodeVariant) and not variant.is_for_each]
    return misses.nearest_miss(source, expected)


def _code_sites(source: Source, variant: CodeVariant) -> list[Site]:
    sites = []
    for match in search(source, variant.before, variant.scope):
        lines = [match.found[node].lineno for node in variant.before.tracked]
        edits = edits_for(source, variant, match.found)
        sites.append(Site(variant, max(lines, default=match.scope.line), edits, match))
    return sites


def _refuse_remains(source: Source, variant: CodeVariant) -> None:
    """The context of an insertion still matches once it is made. So look for what is left of one that was edited."""
    only_inserts = all(change.kind == "statements" and not change.removed for change in variant.changes)
    if not only_inserts or len(variant.parsed.added) < 2:
        return
    for node in variant.parsed.added:
        others = [other for other in variant.parsed.added if other is not node]
        for match in Matcher(source, variant.after, left_out=others).search(variant.scope):
            raise source.conflict(match.found[node].lineno, PARTLY_APPLIED)


def _text_of(variant: TextVariant, without: str) -> list[str]:
    return [line.text for line in variant.lines if line.sign != without]


def _text_matches(source: Source, variant: TextVariant, without: str) -> list[int]:
    """Return the lines at which one side of the variant starts."""
    wanted, lines = _text_of(variant, without), source.stripped_lines()
    if not wanted:
        return []
    return [index + 1 for index in range(len(lines)) if lines[index : index + len(wanted)] == wanted]


def _text_applied_at(source: Source, variant: TextVariant) -> int:
    signs = {line.sign for line in variant.lines}
    if signs == {" "}:
        return 0
    new = _text_matches(source, variant, without="-")
    if not new:
        return 0
    if "-" in signs:
        new_lines = range(new[0], new[0] + len(_text_of(variant, without="-")))
        for line in _text_matches(source, variant, without="+"):
            if "+" not in signs or line not in new_lines:
                return 0  # the old lines are still there
    return new[0]


def _text_sites(source: Source, variant: TextVariant) -> list[Site]:
    sites = []
    for first in _text_matches(source, variant, without="+"):
        edits, number = [], first
        for line in variant.lines:
            at = source.starts[number - 1]
            if line.sign == "+":
                lacks_line_end = at > 0 and source.text[at - 1] not in "\r\n"
                edits.append(Edit(at, at, source.eol + line.text if lacks_line_end else line.text + source.eol))
                continue
            if line.sign == "-":
                edits.append(Edit(at, source.starts[number], ""))
            number += 1
        sites.append(Site(variant, first, _joined(edits)))
    return sites


def _joined(edits: list[Edit]) -> list[Edit]:
    """Make one edit of those that touch."""
    joined: list[Edit] = []
    for edit in edits:
        if joined and joined[-1].end == edit.start:
            joined[-1] = joined[-1]._replace(end=edit.end, text=joined[-1].text + edit.text)
        else:
            joined.append(edit)
    return joined
