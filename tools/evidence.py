"""Works out the marks by which a copy of a script shows that it lacks one of upstream's fixes.

It compares the versions on both sides of the fix, follows the faulty statements back through the earlier versions, and
then adds marks until no version without the fault has that evidence.
"""

from __future__ import annotations

from difflib import SequenceMatcher
from typing import Iterable, NamedTuple, Sequence

from diffmend.matching.marks import AFTER, ALONE, function_digest, marked_statements
from diffmend.patchfile.history import Evidence
from diffmend.syntax.nodes import last_line_of_head
from diffmend.syntax.scopes import outermost_function, top_level
from diffmend.syntax.source import Source


class NoEvidence(Exception):
    """The row does not fit upstream's code."""


class Version:
    """One version of a script, without its syntax tree."""

    def __init__(self, commit: str, source: Source) -> None:
        statements = marked_statements(source.tree)
        self.commit = commit
        functions = {outermost_function(top_level(source), scope.line) for scope in top_level(source).walk()}
        self.functions = {function_digest(scope.node) for scope in functions if scope}
        self.code = source.code
        self.marks = [each.marks for each in statements]
        self.all_marks = set().union(*self.marks)
        self.keys = [(each.depth, each.block, each.marks[ALONE]) for each in statements]
        heads = [source.lines(each.node.lineno, last_line_of_head(each.node)) for each in statements]
        self.heads = [Source("", head).code for head in heads]

    def shows(self, evidence: Evidence) -> bool:
        return evidence.is_in(self.all_marks, self.code)

    def naming(self, words: Sequence[str], places: Iterable[int]) -> list[int]:
        return [place for place in places if any(word in self.heads[place] for word in words)]

    def mark_beyond(self, other: Version, place: int) -> str:
        """Return the hardiest mark of this statement that the other version lacks, or an empty string."""
        return next((mark for mark in self.marks[place] if mark not in other.all_marks), "")


class _Spot(NamedTuple):
    place: int  # among the version's statements
    kind: int  # of the mark that the fix takes away


def evidence_of(faulty: list[Version], sound: list[Version], words: list[str], follow: bool) -> list[Evidence]:
    """`faulty` starts with the version before the fix and goes back. `sound` starts with the version after it.

    With `follow`, all of `faulty` are known to have the fault, also where its statements were written otherwise.
    """
    spots, mended = _changed_by_fix(faulty[0], sound[0], words)
    new_words = tuple(word for word in words if word in sound[0].code and word not in faulty[0].code)
    groups: dict[Evidence, list[Version]] = {}
    for version, earlier in zip(faulty, [*faulty[1:], None]):
        marks = tuple(dict.fromkeys(version.marks[place][kind] for place, kind in spots))
        evidence = Evidence(marks, (), mended, new_words)
        if version.shows(evidence):
            groups.setdefault(evidence, []).append(version)
        spots = _followed(spots, version, earlier) if follow and earlier else []
        if not spots:
            break
    return [_told_apart(evidence, versions, sound, words) for evidence, versions in groups.items()]


def _changed_by_fix(before: Version, after: Version, words: list[str]) -> tuple[list[_Spot], tuple[str, ...]]:
    """Return the statements that the fix changes, and marks of those that it brings."""
    spots: list[_Spot] = []
    mended: list[str] = []
    for tag, start, end, new_start, new_end in _aligned(before, after):
        old, new = range(start, end), range(new_start, new_end)
        named_old, named_new = before.naming(words, old), after.naming(words, new)
        if tag == "equal" or not (named_old or named_new):
            continue
        for place in named_old or old[:1]:
            mark = before.mark_beyond(after, place)
            spots.append(_Spot(place, before.marks[place].index(mark) if mark else ALONE))
        if not old:
            spots.append(_Spot(min(start, len(before.marks) - 1), AFTER))
        mended += filter(None, [after.mark_beyond(before, place) for place in named_new or new][:1])
    if not spots:
        raise NoEvidence("the commit changes no statement with one of these words")
    return spots, tuple(dict.fromkeys(mended))


def _aligned(first: Version, second: Version) -> Sequence[tuple[str, int, int, int, int]]:
    return SequenceMatcher(None, first.keys, second.keys, autojunk=False).get_opcodes()


def _followed(spots: list[_Spot], version: Version, earlier: Version) -> list[_Spot]:
    """Return the same statements in the earlier version, or none if it lacks one of them."""
    same: dict[int, int] = {}
    gaps: dict[int, int] = {}  # a place where a fix adds something needs no statement of its own
    for _, start, end, old_start, old_end in _aligned(version, earlier):
        if end - start == old_end - old_start:
            same.update(zip(range(start, end), range(old_start, old_end)))
        gaps.update(dict.fromkeys(range(start, end), min(old_start, len(earlier.marks) - 1)))
    found = [_Spot(same.get(place, gaps[place] if kind == AFTER else -1), kind) for place, kind in spots]
    return found if all(place >= 0 for place, _ in found) else []


def _told_apart(evidence: Evidence, faulty: list[Version], sound: list[Version], words: list[str]) -> Evidence:
    """Add a mark for each sound version that still shows the evidence."""
    for version in filter(lambda each: each.shows(evidence), sound):
        lacking = _nearest_mark(faulty, [version], evidence, words)
        having = _nearest_mark([version], faulty, evidence, words)
        if lacking:
            evidence = evidence._replace(context=(*evidence.context, lacking))
        elif having:
            evidence = evidence._replace(mended=(*evidence.mended, having))
        else:
            raise NoEvidence(f"nothing tells the version of {version.commit[:10]} from those with the fault")
    return evidence


def _nearest_mark(having: list[Version], lacking: list[Version], evidence: Evidence, words: list[str]) -> str:
    """Return a mark that all of the first have and none of the second, from as near to the fault as possible."""
    first = having[0]
    telling = first.all_marks.intersection(*(each.all_marks for each in having))
    telling = telling.difference(*(each.all_marks for each in lacking))
    fault = next(place for place, marks in enumerate(first.marks) if evidence.faulty[0] in marks)
    named = first.naming(words, range(len(first.marks)))
    candidates = []
    for place, marks in enumerate(first.marks):
        candidates += [
            (kind, place not in named, abs(place - fault), m) for kind, m in enumerate(marks) if m in telling
        ]
    return min(candidates)[-1] if candidates else ""
