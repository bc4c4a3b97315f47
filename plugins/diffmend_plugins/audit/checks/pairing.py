"""Checks that each image is trained with its own caption."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT


def judge(seen: ObservedSteps) -> Verdict:
    rows = seen.rows
    excused = [None, EMPTY, NO_TEXT] if seen.caption_dropout else [None]  # None was not read, and leaves a gap
    wrong = [row.image for row in rows if row.image and row.caption not in (*excused, seen.data.expected[row.image])]
    gap = seen.unread([row.image for row in rows].count(None), "the image could not be read")
    gap = gap or seen.unread([row.caption for row in rows].count(None), "the caption could not be read")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "mispaired"), gap, wrong)


CHECK = Check(10, "mispaired", "{figure}/{rows}", judge, explains=("captions", "weights"))
