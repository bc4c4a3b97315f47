"""The three-way merge: finds recorded edits in a file that the user has edited since, and takes them out."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from diffmend.syntax.align import align
from diffmend.syntax.edits import Edit, spans_after, splice
from diffmend.syntax.source import NEWLINE, Source

WORD = re.compile(r"\w+")


class Merged(NamedTuple):
    base: str  # the file as the user would have it without the intact patches
    edits: list[Edit]  # these turn `base` into the file as it is
    touched: dict[str, int]  # patches whose lines the user changed, and about where; they stay in `base`


def unpatch(before: str, edits: list[Edit], current: str) -> Merged:
    after = splice(before, edits)
    if current == before:
        return Merged(before, [], {})
    now = Source("", current)
    from_after, from_before = _Lines(Source("", after), now), _Lines(Source("", before), now)
    spans: list[tuple[int, int] | None] = []
    gone, lines = [], []
    by_owner: dict[str, list[int]] = {}
    for index, (edit, (start, end)) in enumerate(zip(edits, spans_after(edits))):
        span = from_after.follow(start, end)
        is_undone = span is None and from_before.follow(edit.start, edit.end) is not None
        if span is None and not edit.text and not is_undone:
            span = from_after.beside(start)
        spans.append(span)
        # The file may have come by an import in any way, so that is no trace of a fix.
        is_import = edit.key.startswith("import")
        gone.append(is_undone or is_import or (span is None and from_before.lacks(edit)))
        lines.append(from_after.near(start))
        for owner in edit.owners:
            by_owner.setdefault(owner, []).append(index)

    intact, touched = set(), {}
    for owner, own in by_owner.items():
        lost = [index for index in own if spans[index] is None]
        if not lost:
            intact.add(owner)
        elif not all(gone[index] for index in own):
            touched[owner] = lines[lost[0]]

    # An import or function that a touched patch shares must stay for it.
    found = [
        (span, edit)
        for span, edit in zip(spans, edits)
        if span and intact.intersection(edit.owners) and not touched.keys() & edit.owners
    ]
    undo: list[Edit] = []
    redo, shift = [], 0
    for (start, end), edit in sorted(found, key=lambda pair: pair[0]):
        if undo and start < undo[-1].end:
            return Merged(current, [], {**dict.fromkeys(intact, now.line_at(start)), **touched})
        old = before[edit.start : edit.end]
        old = old if now.eol == from_after.old.eol else NEWLINE.sub(now.eol, old)
        undo.append(Edit(start, end, old))
        owners = tuple(owner for owner in edit.owners if owner in intact)
        redo.append(
            edit._replace(start=start + shift, end=start + shift + len(old), text=current[start:end], owners=owners)
        )
        shift += len(old) - (end - start)
    return Merged(splice(current, undo), redo, touched)


def stacked(lower: list[Edit], upper: list[Edit]) -> list[Edit] | None:
    """The edits that do what `lower` and then `upper` do, or None if they overlap."""
    spans = spans_after(lower)
    ends = [end for _, end in spans]
    moved = []
    for edit in upper:
        passed = bisect_right(ends, edit.start)
        if passed < len(spans) and spans[passed][0] < edit.end:
            return None
        shift = ends[passed - 1] - lower[passed - 1].end if passed else 0
        moved.append((edit.start, 1, edit._replace(start=edit.start - shift, end=edit.end - shift)))
    placed = [(start, 0 if start == end else 2, edit) for (start, end), edit in zip(spans, lower)]
    return [edit for *_, edit in sorted([*placed, *moved], key=lambda each: each[:2])]


class _Lines:
    """Follows lines from an old text into a new one. Line ends do not count, since git may have converted them."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self.old_lines, self.new_lines = NEWLINE.split(old.text), NEWLINE.split(new.text)

    @cached_property
    def moved(self) -> dict[int, int]:
        return {left + 1: right + 1 for left, right in align(self.old_lines, self.new_lines)}

    @cached_property
    def _lost(self) -> list[int]:
        return [n for n in range(1, len(self.old_lines) + 2) if n not in self.moved]

    @cached_property
    def _kept(self) -> list[int]:
        return sorted(self.moved)

    @cached_property
    def _indexes(self) -> list[dict[str, list[int]]]:
        indexes: list[dict[str, list[int]]] = [{}, {}]
        for index, lines in zip(indexes, (self.old_lines, self.new_lines)):
            for number, line in enumerate(lines):
                index.setdefault(line, []).append(number)
        return indexes

    @cached_property
    def _gained_words(self) -> Counter[str]:
        return Counter(WORD.findall(self.new.text)) - Counter(WORD.findall(self.old.text))

    @cached_property
    def _old_words(self) -> set[str]:
        return set(WORD.findall(self.old.text))

    def lacks(self, edit: Edit) -> bool:
        """Whether the new text shows no trace of an edit of the old one: it has the old lines, and not the new words."""
        first, last = self.old.line_at(edit.start), self.old.line_at(max(edit.start, edit.end - 1))
        start, end = self.old.starts[first - 1], self.old.starts[last]
        adds_lines = start == edit.start == edit.end and edit.text.endswith(("\n", "\r"))
        if not adds_lines and not all(line in self._indexes[1] for line in self.old_lines[first - 1 : last]):
            return False
        written = self.old.text[start : edit.start] + edit.text + self.old.text[edit.end : end]
        words = set(WORD.findall(written)).difference(WORD.findall(self.old.text[start:end]))
        return self._gained_words.keys().isdisjoint(words - self._old_words or words)

    def follow(self, start: int, end: int) -> tuple[int, int] | None:
        """Where a range of the old text is now, if its lines are unchanged. An empty range needs both neighbours."""
        first, last = (max(start - 1, 0), end) if start == end else (start, end - 1)
        first, last = self.old.line_at(first), self.old.line_at(last)
        block = self.old_lines[first - 1 : last]
        target = self.moved.get(first)
        if target is None or any(self.moved.get(first + n) != target + n for n in range(len(block))):
            # A diff may pair the blank lines around a block in another way than the user meant.
            places = _places(block, self.new_lines, self._indexes[1])
            if len(places) != 1 or len(_places(block, self.old_lines, self._indexes[0])) != 1:
                return None
            target = places[0]
        return self._carry(start, target - first), self._carry(end, target - first)

    def beside(self, offset: int) -> tuple[int, int] | None:
        """Where deleted lines belong, by the line below them or else by the line above."""
        line = self.old.line_at(offset)
        if offset == self.old.starts[line - 1]:
            for neighbour in (line, line - 1):
                if neighbour in self.moved:
                    at = self._carry(offset, self.moved[neighbour] - neighbour)
                    return at, at
        return None

    def near(self, offset: int) -> int:
        line = self._lost[bisect_left(self._lost, self.old.line_at(offset))]
        above = bisect_left(self._kept, line)
        return min(self.moved[self._kept[above - 1]] + 1 if above else 1, len(self.new_lines))

    def _carry(self, offset: int, by: int) -> int:
        line = self.old.line_at(offset)
        return min(self.new.starts[line + by - 1] + offset - self.old.starts[line - 1], len(self.new.text))


def _places(block: list[str], lines: list[str], index: dict[str, list[int]]) -> list[int]:
    """The first two lines at which the block starts."""
    rarest = min(range(len(block)), key=lambda n: len(index.get(block[n], ())))
    starts = (number - rarest for number in index.get(block[rarest], ()) if number >= rarest)
    return [start + 1 for start in islice((n for n in starts if lines[n : n + len(block)] == block), 2)]
