"""The three-way merge: finds recorded edits in a file that the user has edited since, and takes them out."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from diffmend.edits import Edit, spans_after, splice
from diffmend.source import NEWLINE, Source


class Merged(NamedTuple):
    base: str  # the file as the user would have it without the intact patches
    edits: list[Edit]  # these turn `base` into the file as it is
    touched: dict[str, int]  # patches whose lines the user changed, and about where; they stay in `base`


def unpatch(before: str, edits: list[Edit], current: str) -> Merged:
    after = splice(before, edits)
    if current == after:
        return Merged(before, edits, {})
    if current == before:
        return Merged(before, [], {})
    now = Source("", current)
    from_after, from_before = _Lines(Source("", after), now), _Lines(Source("", before), now)
    spans: list[tuple[int, int] | None] = []
    undone, lines = [], []
    for edit, (start, end) in zip(edits, spans_after(edits)):
        span = from_after.follow(start, end)
        undone.append(span is None and from_before.follow(edit.start, edit.end) is not None)
        if span is None and not edit.text and not undone[-1]:
            span = from_after.beside(start)
        spans.append(span)
        lines.append(from_after.near(start))

    intact, touched = set(), {}
    for owner in {owner for edit in edits for owner in edit.owners}:
        own = [index for index, edit in enumerate(edits) if owner in edit.owners]
        lost = [index for index in own if spans[index] is None]
        if not lost:
            intact.add(owner)
        elif len(lost) < len(own) or not any(undone[index] for index in own):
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


class _Lines:
    """Follows lines from an old text into a new one. Line ends do not count, since git may have converted them."""

    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self.old_lines, self.new_lines = NEWLINE.split(old.text), NEWLINE.split(new.text)

    @cached_property
    def moved(self) -> dict[int, int]:
        import difflib

        old, new = self.old_lines, self.new_lines
        size = min(len(old), len(new))
        head = next((n for n in range(size) if old[n] != new[n]), size)
        tail = next((n for n in range(size - head) if old[-1 - n] != new[-1 - n]), size - head)
        matcher = difflib.SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        runs = [(0, 0, head), (len(old) - tail, len(new) - tail, tail)]
        runs += [(head + left, head + right, length) for left, right, length in matcher.get_matching_blocks()]
        return {left + n + 1: right + n + 1 for left, right, length in runs for n in range(length)}

    def follow(self, start: int, end: int) -> tuple[int, int] | None:
        """Where a range of the old text is now, if its lines are unchanged. An empty range needs both neighbours."""
        first, last = (max(start - 1, 0), end) if start == end else (start, end - 1)
        first, last = self.old.line_at(first), self.old.line_at(last)
        block = self.old_lines[first - 1 : last]
        target = self.moved.get(first)
        if target is None or any(self.moved.get(first + n) != target + n for n in range(len(block))):
            # A diff may pair the blank lines around a block in another way than the user meant.
            places = _places(block, self.new_lines)
            if len(places) != 1 or len(_places(block, self.old_lines)) != 1:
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
        line = self.old.line_at(offset)
        while line in self.moved:
            line += 1
        above = next((n for n in range(line - 1, 0, -1) if n in self.moved), 0)
        return min(self.moved.get(above, 0) + 1, len(self.new_lines))

    def _carry(self, offset: int, by: int) -> int:
        line = self.old.line_at(offset)
        return min(self.new.starts[line + by - 1] + offset - self.old.starts[line - 1], len(self.new.text))


def _places(block: list[str], lines: list[str]) -> list[int]:
    return [n + 1 for n, line in enumerate(lines) if line == block[0] and lines[n : n + len(block)] == block]
