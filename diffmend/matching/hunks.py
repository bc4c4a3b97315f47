"""Decides whether one hunk is in a file already, or else which edits put it there."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple

from diffmend.errors import Conflict
from diffmend.matching import misses
from diffmend.matching.matcher import Match, Matcher, search
from diffmend.matching.rewrite import edits_for
from diffmend.patchfile import Anchor, Shape
from diffmend.syntax.edits import Edit
from diffmend.syntax.source import Source


class Site(NamedTuple):
    shape: Shape | Anchor
    line: int
    edits: list[Edit]
    match: Match | None = None


def lacks(source: Source, words: Iterable[str]) -> bool:
    """`$_` stands for a name, which may be dotted."""
    patterns = (re.escape("".join(word.split())).replace(r"\$_", r"[\w.]{1,80}") for word in words)
    return not any(re.search(pattern, source.code) for pattern in patterns)


def line_of(source: Source, shape: Shape | Anchor) -> int:
    """Where a match-only hunk matches, or 0."""
    if isinstance(shape, Anchor) and shape.lacking:
        return int(lacks(source, (line.text for line in shape.lines)))
    if isinstance(shape, Anchor):
        return next(iter(_anchored(source, shape, "+")), 0)
    matches = search(source, shape.before, shape.scope)
    return next((int(match.found[node].lineno) for match in matches for node in shape.before.tracked), 0)


def applied_at(source: Source, shape: Shape | Anchor) -> int:
    """The line where all of the hunk's new code stands in place of the old, or 0."""
    if isinstance(shape, Anchor) and not shape.lacking:
        signs = {line.sign for line in shape.lines}
        new, size = _anchored(source, shape, "-"), sum(line.sign != "-" for line in shape.lines)
        old = _anchored(source, shape, "+") if "-" in signs else []
        is_new = bool(new) and all("+" in signs and new[0] <= line < new[0] + size for line in old)
        return new[0] if is_new and signs != {" "} else 0
    matches = search(source, shape.after, shape.scope) if isinstance(shape, Shape) and shape.changes else []
    if not matches or isinstance(shape, Anchor):
        return 0
    new_nodes = [match.found[node] for match in matches for change in shape.changes for node in change.added]
    spans = [source.span(node) for node in new_nodes]
    removed = [node for change in shape.changes for node in change.removed]
    # New code may hold the old, as f(x) holds x. Old code anywhere else means that the fault is still there.
    for match in search(source, shape.before, shape.scope) if removed else ():
        for start, end in (source.span(match.found[node]) for node in removed):
            if not any(left <= start and end <= right for left, right in spans):
                return 0
    return int(new_nodes[0].lineno) if new_nodes else matches[0].scope.line


def site_of(source: Source, variants: list[Shape | Anchor]) -> Site | None:
    """The one place where one variant matches, if there is any."""
    sites: dict[object, Site] = {}
    lacks = [shape for shape in variants if isinstance(shape, Anchor) and shape.lacking]
    for shape in (shape for shape in variants if shape not in lacks):
        for site in _text_sites(source, shape) if isinstance(shape, Anchor) else _code_sites(source, shape):
            sites.setdefault(tuple(site.edits), site)
    if len(sites) > 1:
        lines = sorted(site.line for site in sites.values())
        listed = ", ".join(map(str, lines[:5])) + ", ..." * (len(lines) > 5)
        raise source.conflict(lines[0], f"the patch fits in {len(sites)} ways (lines {listed}), and must fit in one")
    if not sites:
        return next((Site(shape, 1, []) for shape in lacks if line_of(source, shape)), None)
    (site,) = sites.values()
    if isinstance(site.shape, Shape):
        _refuse_remains(source, site.shape)
    return site


def _code_sites(source: Source, shape: Shape) -> list[Site]:
    sites = []
    for match in search(source, shape.before, shape.scope):
        edits = edits_for(source, shape, match.found)
        nodes = [match.found[node] for node in shape.before.tracked]
        sites.append(Site(shape, max((node.lineno for node in nodes), default=match.scope.line), edits, match))
    return sites


def _refuse_remains(source: Source, shape: Shape) -> None:
    """An insertion's context still matches once it is made, so look for what is left of an edited one."""
    if any(change.removed or change.kind != "statements" for change in shape.changes):
        return
    added = [node for change in shape.changes for node in change.added]
    for node in added if len(added) > 1 else ():
        for match in Matcher(source, shape.after, [other for other in added if other is not node]).search(shape.scope):
            raise source.conflict(
                match.found[node].lineno, "a part of this fix is here already; finish it or take it out"
            )


def _anchored(source: Source, anchor: Anchor, other_sign: str) -> list[int]:
    wanted = [line.text for line in anchor.lines if line.sign != other_sign]
    lines = [source.line(number).rstrip() for number in range(1, len(source.starts))]
    return [index + 1 for index in range(len(lines)) if wanted and lines[index : index + len(wanted)] == wanted]


def _text_sites(source: Source, anchor: Anchor) -> list[Site]:
    sites = []
    for first in _anchored(source, anchor, "+"):
        edits, number = [], first
        for line in anchor.lines:
            at = source.starts[number - 1]
            if line.sign == "+":
                unended = at > 0 and source.text[at - 1] not in "\r\n"
                edits.append(Edit(at, at, source.eol + line.text if unended else line.text + source.eol))
                continue
            if line.sign == "-":
                edits.append(Edit(at, source.starts[number], ""))
            number += 1
        sites.append(Site(anchor, first, _joined(edits)))
    return sites


def _joined(edits: list[Edit]) -> list[Edit]:
    joined: list[Edit] = []
    for edit in edits:
        if joined and joined[-1].end == edit.start:
            joined[-1] = joined[-1]._replace(end=edit.end, text=joined[-1].text + edit.text)
        else:
            joined.append(edit)
    return joined


def miss(source: Source, variants: list[Shape | Anchor]) -> Conflict:
    if isinstance(variants[0], Anchor):
        return misses.nearest_line(source, [line.text for line in variants[0].lines if line.sign != "+"])
    return misses.nearest_miss(source, [shape for shape in variants if isinstance(shape, Shape)])
