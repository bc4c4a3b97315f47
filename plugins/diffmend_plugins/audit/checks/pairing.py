"""Each image is trained with its own caption."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT


def judge(seen: Observed) -> Verdict:
    rows = seen.rows
    allowed = [None, *[EMPTY, NO_TEXT] * bool(seen.caption_dropout)]
    wrong = [row.image for row in rows if row.image and row.caption not in (*allowed, seen.data.expected[row.image])]
    gap = seen.unread(sum(row.image is None for row in rows), "the image could not be read")
    gap = gap or seen.unread(sum(row.caption is None for row in rows), "the caption could not be read")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "mispaired"), gap, wrong)


CHECK = Check(10, "mispaired", "{figure}/{rows}", judge, explains=("captions", "weights"))
