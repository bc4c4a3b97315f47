"""Pairs the lines of two texts, as a patience diff does. difflib takes quadratic time on a reformatted file."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from typing import Iterator

_DEPTH = 8  # each level reads all lines at most once


def align(old: list[str], new: list[str], depth: int = _DEPTH) -> Iterator[tuple[int, int]]:
    """Indices of equal lines, rising on both sides."""
    size = min(len(old), len(new))
    head = next((n for n in range(size) if old[n] != new[n]), size)
    tail = next((n for n in range(size - head) if old[-1 - n] != new[-1 - n]), size - head)
    yield from ((n, n) for n in range(head))
    anchors = _anchors(old[head : len(old) - tail], new[head : len(new) - tail]) if depth else []
    stops = [(head + left, head + right) for left, right in anchors] + [(len(old) - tail, len(new) - tail)]
    left = right = head
    for stop in stops if anchors else ():
        if left < stop[0] and right < stop[1]:
            between = align(old[left : stop[0]], new[right : stop[1]], depth - 1)
            yield from ((left + one, right + other) for one, other in between)
        if stop is not stops[-1]:
            yield stop
        left, right = stop[0] + 1, stop[1] + 1
    yield from ((len(old) - n, len(new) - n) for n in range(tail, 0, -1))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest rising series of the lines that both sides have once, or failing any, equally often."""
    old_counts, new_counts = Counter(old), Counter(new)
    even = {line for line, count in old_counts.items() if new_counts[line] == count}
    usable = {line for line in even if old_counts[line] == 1} or even
    places: dict[str, list[int]] = {line: [] for line in usable}
    for number in reversed(range(len(new))):
        if new[number] in usable:
            places[new[number]].append(number)
    pairs = [(number, places[line].pop()) for number, line in enumerate(old) if line in usable]
    tops: list[int] = []  # for each length, the lowest end of a series that long
    lengths = []
    for _, right in pairs:
        lengths.append(bisect_left(tops, right))
        tops[lengths[-1] : lengths[-1] + 1] = [right]
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths)):
        if length == len(tops) - 1 - len(series):
            series.append(pair)
    return series[::-1]
