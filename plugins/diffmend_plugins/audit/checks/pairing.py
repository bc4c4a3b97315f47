"""Each image is trained with its own caption."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict


def judge(seen: Observed) -> Verdict:
    rows = seen.rows
    count = sum(row.caption not in (None, seen.data.expected[row.image]) for row in rows if row.image)
    gap = seen.unread(sum(row.image is None for row in rows), "the image could not be read")
    gap = gap or seen.unread(sum(row.caption is None for row in rows), "the caption could not be read")
    return Verdict(count, seen.some_rows(count, "mispaired"), gap)


CHECK = Check(10, "mispaired", "{figure}/{rows}", judge)
