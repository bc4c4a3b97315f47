"""Follows lines from an old version of a text into a new one. Line ends do not count, as git may have converted them."""

from __future__ import annotations

from bisect import bisect_left
from functools import cached_property

from diffmend.syntax.align import align
from diffmend.syntax.source import NEWLINE, Source


class _Lines:
    def __init__(self, source: Source) -> None:
        self.texts = NEWLINE.split(source.text)

    @cached_property
    def indices(self) -> dict[str, list[int]]:
        """Where each distinct line stands, counted from 0."""
        indices: dict[str, list[int]] = {}
        for index, text in enumerate(self.texts):
            indices.setdefault(text, []).append(index)
        return indices

    def only_place_of(self, block: list[str]) -> int | None:
        """Return the line at which the block starts, if it occurs exactly once."""
        rarest = min(range(len(block)), key=lambda offset: len(self.indices.get(block[offset], ())))
        found = None
        for index in self.indices.get(block[rarest], ()):
            start = index - rarest
            if start >= 0 and self.texts[start : start + len(block)] == block:
                if found:
                    return None
                found = start + 1
        return found


class LineMap:
    def __init__(self, old: Source, new: Source) -> None:
        self.old, self.new = old, new
        self._old_lines, self._new_lines = _Lines(old), _Lines(new)

    @cached_property
    def _moved(self) -> dict[int, int]:
        """The new number of each old line that is still there."""
        return {left + 1: right + 1 for left, right in align(self._old_lines.texts, self._new_lines.texts)}

    @cached_property
    def _kept(self) -> list[int]:
        return sorted(self._moved)

    @cached_property
    def _lost(self) -> list[int]:
        """The old lines that are gone, and then the line after the last."""
        return [line for line in range(1, len(self._old_lines.texts) + 2) if line not in self._moved]

    def has_lines(self, first: int, last: int) -> bool:
        """Whether each of these old lines stands anywhere in the new text."""
        return all(text in self._new_lines.indices for text in self._old_lines.texts[first - 1 : last])

    def follow(self, start: int, end: int) -> tuple[int, int] | None:
        """Return where a range of the old text is now, or None if its lines have changed."""
        if start == end:  # an empty range needs both of its neighbours
            first, last = self.old.line_at(max(start - 1, 0)), self.old.line_at(end)
        else:
            first, last = self.old.line_at(start), self.old.line_at(end - 1)
        block = self._old_lines.texts[first - 1 : last]
        target = self._moved.get(first)
        if target is None or any(self._moved.get(first + n) != target + n for n in range(len(block))):
            # A diff may pair the blank lines around a block in another way than the user meant.
            target = self._new_lines.only_place_of(block)
            if not target or not self._old_lines.only_place_of(block):
                return None
        return self._carried(start, target - first), self._carried(end, target - first)

    def beside(self, offset: int) -> tuple[int, int] | None:
        """Return where deleted lines belong now, by the line below them or else by the line above."""
        line = self.old.line_at(offset)
        if offset == self.old.starts[line - 1]:
            for neighbour in (line, line - 1):
                if neighbour in self._moved:
                    at = self._carried(offset, self._moved[neighbour] - neighbour)
                    return at, at
        return None

    def first_change_from(self, offset: int) -> int:
        """Return the line of the new text that stands in place of the first changed line at or below this offset."""
        lost = self._lost[bisect_left(self._lost, self.old.line_at(offset))]
        kept_above = bisect_left(self._kept, lost)
        if not kept_above:
            return 1
        return min(self._moved[self._kept[kept_above - 1]] + 1, len(self._new_lines.texts))

    def _carried(self, offset: int, lines_down: int) -> int:
        line = self.old.line_at(offset)
        column = offset - self.old.starts[line - 1]
        return min(self.new.starts[line + lines_down - 1] + column, len(self.new.text))
