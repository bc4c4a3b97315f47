"""Checks that each image meets its own source image, with the grey that the file has."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict


def judge(seen: ObservedSteps) -> Verdict:
    wrong, unread = [], 0
    for row in seen.rows:
        if not seen.data.sources or (row.lacks_source and seen.source_dropout):
            continue
        if row.source_grey is None:
            unread += 1
        elif row.image and abs(row.source_grey - seen.data.source_grey(row.image)) > 2:
            wrong.append(row.image)
    gap = seen.unread(unread, "the source image could not be read")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "with a wrong source image"), gap, wrong)


CHECK = Check(20, "wrong_sources", "source", judge, explains=("pixels", "weights"))
