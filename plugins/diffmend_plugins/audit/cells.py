"""A cell: what all checks say of one script in one scenario."""

from __future__ import annotations

import hashlib
from typing import Any

from diffmend_plugins.audit.checks import Check, Observed, Verdict, Watched
from diffmend_plugins.audit.discovery import all_checks

OK, CRASH, FAULT, NOT_MEASURED = "ok", "crash", "fault", "not-measured"


def unjudged(state: str, text: str) -> dict[str, Any]:
    figures = {check.field: check.nothing for check in all_checks()}
    mark = CRASH if state == CRASH else "?"
    rest = {"pairs": [], "mark": mark, "saved": "", "faults": {}, "gaps": []}
    return {"state": state, "text": text, "rows": 0, **figures, **rest}


def judged(seen: Observed) -> dict[str, Any]:
    rows = len(seen.rows)
    verdicts = [(check, check.judge(seen)) for check in all_checks() if not check.is_of_job]
    faults = [verdict.fault for _, verdict in verdicts if verdict.fault]
    marks = [check.mark.format(figure=verdict.figure, rows=rows) for check, verdict in verdicts if verdict.fault]
    gaps = (
        [verdict.gap for _, verdict in verdicts if verdict.gap]
        if rows
        else ["no training step went through the model's denoiser"]
    )
    return {
        **unjudged(OK, OK),
        "state": FAULT if faults else NOT_MEASURED if gaps else OK,
        "text": "; ".join([*faults, *(f"not measured: {gap}" for gap in gaps[:1])]) or OK,
        "rows": rows,
        **{check.field: verdict.figure for check, verdict in verdicts},
        "pairs": _pairs(seen, verdicts),
        "mark": marks[0] if marks else "?" if gaps else OK,
        "faults": _faults(verdicts),
        "gaps": gaps,
    }


def judged_job(seen: Watched) -> dict[str, Any]:
    if not (seen.reference or seen.ranks)[0].steps:
        return unjudged(NOT_MEASURED, "not measured: no optimizer of torch made a step")
    verdicts = [(check, check.judge(seen)) for check in all_checks() if check.is_of_job is not False]
    faults, gaps = _faults(verdicts), [verdict.gap for _, verdict in verdicts if verdict.gap]
    text = "; ".join([*faults.values(), *(f"not measured: {gap}" for gap in gaps[:1])]) or OK
    cell = unjudged(FAULT if faults else NOT_MEASURED if gaps else OK, text)
    saved = hashlib.sha1(str(sorted(seen.ranks[0].saved.items())).encode()).hexdigest()
    mark = next((check.mark for check, verdict in verdicts if verdict.fault), "?" if gaps else OK)
    figures = {check.field: verdict.figure for check, verdict in verdicts}
    return {**cell, **figures, "mark": mark, "saved": saved, "faults": faults, "gaps": gaps}


def _faults(verdicts: list[tuple[Check, Verdict]]) -> dict[str, str]:
    return {check.field: verdict.fault for check, verdict in verdicts if verdict.fault}


def _pairs(seen: Observed, verdicts: list[tuple[Check, Verdict]]) -> list[dict[str, Any]]:
    """For each image, how often it met each caption, and the fields of the checks that it failed."""
    data, rows, pairs = seen.data, seen.rows, []
    for name, right in data.expected.items():
        met = [row.caption for row in rows if row.image == name and row.caption is not None]
        counts = {caption: met.count(caption) for caption in met}
        faults = [check.field for check, verdict in verdicts if name in verdict.images]
        pairs.append(
            {"image": name, "grey": data.grey(name), "caption": right, "trained_with": counts, "faults": faults}
        )
    return pairs
