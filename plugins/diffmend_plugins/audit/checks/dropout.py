"""Dropout has its rate, and is drawn for each row at each visit. A run of few rows shows only the grossest faults."""

from __future__ import annotations

from typing import Callable

from diffmend_plugins.audit.checks import Check, Observed, Verdict
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT, Row

_CHANCE = 1e-4  # of taking a sound run for a faulty one, by any one rule


def judge(seen: Observed) -> Verdict:
    fault = ""
    if seen.caption_dropout:
        longer = seen.longer() if seen.longer else seen
        fault = _fault(longer, "caption", seen.caption_dropout, lambda row: row.caption in (EMPTY, NO_TEXT))
        fault = fault or _fault(longer, "source image", seen.source_dropout, lambda row: row.lacks_source)
        if not fault and any(row.caption == NO_TEXT for row in longer.rows):
            fault = "a dropped caption becomes zeros, and not the empty text"
    return Verdict(bool(fault), fault)


def _fault(seen: Observed, what: str, rate: float, is_dropped: Callable[[Row], bool]) -> str:
    rows, rate = [row for step in seen.ranks[0].steps for row in step], min(rate, 1)
    count = sum(map(is_dropped, rows))
    images = [[row for row in rows if row.image == name] for name in seen.data.expected]
    for groups, fault in ((images, "once for the whole run"), (seen.ranks[0].steps, "once for a whole batch")):
        chance = 1.0
        for group in filter(None, groups):
            chance *= rate ** len(group) + (1 - rate) ** len(group)
        if count and chance < _CHANCE and all(len(set(map(is_dropped, group))) < 2 for group in groups):
            return f"whether a {what} is dropped is drawn {fault}"
    if abs(count - rate * len(rows)) > 4 * (rate * (1 - rate) * len(rows)) ** 0.5 + 0.5:
        return f"the {what} is dropped in {count} of {len(rows)} rows, at a rate of {rate:g}"
    return ""


CHECK = Check(35, "wrong_dropout", "dropout", judge, nothing=False, explains=("captions", "weights"))
