"""Pairs the equal lines of two texts, so that a line of one can be found in the other.

This is a patience diff. It first pairs the lines that the texts start and end with. In the middle it takes the lines
that occur once on each side, keeps the longest series of them that is in the same order on both, and then does the
same between each two of those anchors. difflib would take quadratic time on a file that was reformatted.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from typing import Iterator

_DEPTH = 8  # each level of the recursion reads every line at most once


def align(old: list[str], new: list[str], depth: int = _DEPTH) -> Iterator[tuple[int, int]]:
    """Yield the indices of equal lines. They rise on both sides."""
    shorter = min(len(old), len(new))
    head = 0
    while head < shorter and old[head] == new[head]:
        yield head, head
        head += 1
    tail = 0
    while head + tail < shorter and old[-1 - tail] == new[-1 - tail]:
        tail += 1
    old_end, new_end = len(old) - tail, len(new) - tail
    if depth:
        for left, right in _align_middle(old[head:old_end], new[head:new_end], depth):
            yield head + left, head + right
    for offset in range(tail):
        yield old_end + offset, new_end + offset


def _align_middle(old: list[str], new: list[str], depth: int) -> Iterator[tuple[int, int]]:
    anchors = _longest_rising(_rare_pairs(old, new))
    if not anchors:
        return
    end = len(old), len(new)
    old_start = new_start = 0
    for old_stop, new_stop in [*anchors, end]:
        if old_start < old_stop and new_start < new_stop:
            for left, right in align(old[old_start:old_stop], new[new_start:new_stop], depth - 1):
                yield old_start + left, new_start + right
        if (old_stop, new_stop) != end:
            yield old_stop, new_stop
        old_start, new_start = old_stop + 1, new_stop + 1


def _rare_pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Pair the lines that both sides have once. If there are none, pair those that both have equally often."""
    old_counts, new_counts = Counter(old), Counter(new)
    equally_often = {line for line, count in old_counts.items() if new_counts[line] == count}
    usable = {line for line in equally_often if old_counts[line] == 1} or equally_often
    places: dict[str, list[int]] = {}
    for number in reversed(range(len(new))):
        if new[number] in usable:
            places.setdefault(new[number], []).append(number)
    return [(number, places[line].pop()) for number, line in enumerate(old) if line in usable]


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Return the longest series of these pairs whose second numbers rise."""
    lowest_ends: list[int] = []  # for each length, the lowest number that ends a series that long
    positions = []  # of each pair in the longest series that it ends
    for _, right in pairs:
        position = bisect_left(lowest_ends, right)
        if position == len(lowest_ends):
            lowest_ends.append(right)
        else:
            lowest_ends[position] = right
        positions.append(position)
    series = []
    wanted = len(lowest_ends) - 1
    for pair, position in zip(reversed(pairs), reversed(positions)):
        if position == wanted:
            series.append(pair)
            wanted -= 1
    return series[::-1]
