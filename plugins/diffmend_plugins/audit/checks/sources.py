"""Each image meets its own source image, with the grey that the file has."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict


def judge(seen: Observed) -> Verdict:
    data, rows = seen.data, seen.rows
    count = sum(
        abs(row.source_grey - data.source_grey(row.image)) > 2
        for row in rows
        if row.image and row.source_grey is not None
    )
    unread = sum(row.source_grey is None for row in rows) if data.sources else 0
    return Verdict(
        count,
        seen.some_rows(count, "with a wrong source image"),
        seen.unread(unread, "the source image could not be read"),
    )


CHECK = Check(20, "wrong_sources", "source", judge)
