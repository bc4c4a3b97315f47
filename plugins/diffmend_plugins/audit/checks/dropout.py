"""Checks that dropout has its rate, and is drawn for each row at each visit.

A run of few rows shows only the grossest faults.
"""

from __future__ import annotations

from typing import Callable

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT, Row

_CHANCE = 1e-4  # of taking a sound run for a faulty one, by any one rule


def judge(seen: ObservedSteps) -> Verdict:
    fault = ""
    if seen.caption_dropout:
        longer = seen.longer() if seen.longer else seen
        fault = _fault(longer, "caption", seen.caption_dropout, lambda row: row.caption in (EMPTY, NO_TEXT))
        fault = fault or _fault(longer, "source image", seen.source_dropout, lambda row: row.lacks_source)
        if not fault and any(row.caption == NO_TEXT for row in longer.rows):
            fault = "a dropped caption becomes zeros, and not the empty text"
    return Verdict(bool(fault), fault)


def _fault(seen: ObservedSteps, what: str, rate: float, is_dropped: Callable[[Row], bool]) -> str:
    rows = seen.ranks[0].rows
    rate = min(rate, 1)
    count = len(list(filter(is_dropped, rows)))
    by_image = []
    for name in seen.data.expected:
        by_image.append([row for row in rows if row.image == name])
    for groups, fault in ((by_image, "once for the whole run"), (seen.ranks[0].steps, "once for a whole batch")):
        chance = 1.0  # that a sound run drops either all rows of each group or none
        for group in filter(None, groups):
            chance *= rate ** len(group) + (1 - rate) ** len(group)
        is_all_or_none = all(len(set(map(is_dropped, group))) < 2 for group in groups)
        if count and is_all_or_none and chance < _CHANCE:
            return f"whether a {what} is dropped is drawn {fault}"
    deviation = (rate * (1 - rate) * len(rows)) ** 0.5
    if abs(count - rate * len(rows)) > 4 * deviation + 0.5:
        return f"the {what} is dropped in {count} of {len(rows)} rows, at a rate of {rate:g}"
    return ""


CHECK = Check(35, "wrong_dropout", "dropout", judge, nothing=False, explains=("captions", "weights"))
