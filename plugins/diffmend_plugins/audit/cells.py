"""Builds a *cell*, which is what all checks say of one script in one scenario.

A cell is a plain dict, since it travels to the engine as JSON. docs/commands.md lists its fields. A check that could not
judge leaves a *gap*, and a cell with a gap is never ok.
"""

from __future__ import annotations

import hashlib
from typing import Any, Sequence

from diffmend_plugins.audit.checks import JOB, STEPS, Check, ObservedJob, ObservedSteps, Verdict
from diffmend_plugins.audit.discovery import all_checks

OK, CRASH, FAULT, NOT_MEASURED = "ok", "crash", "fault", "not-measured"


def unjudged(state: str, text: str) -> dict[str, Any]:
    figures = {check.field: check.nothing for check in all_checks()}
    mark = CRASH if state == CRASH else "?"
    rest = {"pairs": [], "mark": mark, "saved": "", "faults": {}, "gaps": []}
    return {"state": state, "text": text, "rows": 0, **figures, **rest}


def refused(reason: str) -> dict[str, Any]:
    """A script may refuse what it cannot do, at start-up and with the way out."""
    return {**unjudged(OK, f"ok, as it refuses: {reason}"), "mark": OK}


def judged(seen: ObservedSteps) -> dict[str, Any]:
    verdicts = [(check, check.judge(seen)) for check in all_checks() if STEPS in check.judges]
    gaps = _gaps(verdicts) if seen.rows else ["no training step went through the model's denoiser"]
    return {**_cell(verdicts, gaps, len(seen.rows)), "pairs": _pairs(seen, verdicts)}


def judged_job(seen: ObservedJob) -> dict[str, Any]:
    if not seen.unbroken.steps:
        return unjudged(NOT_MEASURED, "not measured: no optimizer of torch made a step")
    return judged_by([check for check in all_checks() if JOB in check.judges], seen)


def judged_by(checks: Sequence[Check], seen: Any) -> dict[str, Any]:
    """`seen` is a job, as these checks take it."""
    verdicts = [(check, check.judge(seen)) for check in checks]
    saved = hashlib.sha1(str(sorted(seen.ranks[0].saved.items())).encode()).hexdigest()
    return {**_cell(verdicts, _gaps(verdicts), rows=0), "saved": saved}


def _gaps(verdicts: list[tuple[Check, Verdict]]) -> list[str]:
    return [verdict.gap for _, verdict in verdicts if verdict.gap]


def _cell(verdicts: list[tuple[Check, Verdict]], gaps: list[str], rows: int) -> dict[str, Any]:
    figures, faults, marks = {}, {}, []
    for check, verdict in verdicts:
        figures[check.field] = verdict.figure
        if verdict.fault:
            faults[check.field] = verdict.fault
            marks.append(check.mark.format(figure=verdict.figure, rows=rows))
    if faults:
        state, mark = FAULT, marks[0]
    elif gaps:
        state, mark = NOT_MEASURED, "?"
    else:
        state, mark = OK, OK
    texts = list(faults.values())
    if gaps:
        texts.append(f"not measured: {gaps[0]}")
    cell = unjudged(state, "; ".join(texts) or OK)
    return {**cell, **figures, "rows": rows, "mark": mark, "faults": faults, "gaps": gaps}


def _pairs(seen: ObservedSteps, verdicts: list[tuple[Check, Verdict]]) -> list[dict[str, Any]]:
    """Return, for each image, how often it met each caption, and the fields of the checks that it failed."""
    data, rows, pairs = seen.data, seen.rows, []
    for name, right in data.expected.items():
        met = [row.caption for row in rows if row.image == name and row.caption is not None]
        counts = {caption: met.count(caption) for caption in met}
        faults = [check.field for check, verdict in verdicts if name in verdict.images]
        pairs.append(
            {"image": name, "grey": data.grey(name), "caption": right, "trained_with": counts, "faults": faults}
        )
    return pairs
