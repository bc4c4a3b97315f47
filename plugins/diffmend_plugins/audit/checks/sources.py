"""Each image meets its own source image, with the grey that the file has."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict


def judge(seen: Observed) -> Verdict:
    data, rows = seen.data, [row for row in seen.rows if not (row.lacks_source and seen.source_dropout)]
    wrong = [
        row.image
        for row in rows
        if row.image and row.source_grey is not None and abs(row.source_grey - data.source_grey(row.image)) > 2
    ]
    unread = sum(row.source_grey is None for row in rows) if data.sources else 0
    gap = seen.unread(unread, "the source image could not be read")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "with a wrong source image"), gap, wrong)


CHECK = Check(20, "wrong_sources", "source", judge, explains=("pixels", "weights"))
