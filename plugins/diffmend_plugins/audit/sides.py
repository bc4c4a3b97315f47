"""Gathers what `audit --compare` needs of one version of a script, before or after the fixes.

The probe replaces latents and embeddings, so a scenario of steps is run a second time without it, to get real weights.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Iterator, NamedTuple, Sequence

from diffmend_plugins.audit.auditor import Auditor, Examined, Subject, Unfit
from diffmend_plugins.audit.cells import CRASH, NOT_MEASURED, OK, unjudged
from diffmend_plugins.audit.checks import ObservedJob, ObservedSteps
from diffmend_plugins.audit.differences import Fault, Fed, Outcome, Stop
from diffmend_plugins.audit.discovery import all_checks
from diffmend_plugins.audit.scenarios import EPOCH_FLAGS, EPOCHS, Scenario, words_of
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT
from diffmend_plugins.tracer.run_log import Run


class _WithoutProbe(NamedTuple):
    """The task of a job that has the very data and flags of a scenario of steps."""

    steps: Scenario

    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        return self.steps.fits(options)

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        return self.steps.data(folder, options)

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        return [*self.steps.flags(data, options), *words_of(dict.fromkeys(EPOCH_FLAGS, EPOCHS), options)]


def sides_of(
    auditor: Auditor, script: Path, origin: str, scenarios: Sequence[Scenario]
) -> Iterator[tuple[dict[str, Any], Outcome | Stop]]:
    """Yield, for each scenario, the script's cell and what there is to compare."""
    try:
        subject = auditor.subject(script, origin)
    except Unfit as reason:
        for _ in scenarios:
            yield unjudged(NOT_MEASURED, f"not measured: {reason}"), Stop(str(reason), is_crash=False)
        return
    for scenario, examined in zip(scenarios, auditor.examine_each(subject, scenarios)):
        yield examined.cell, _outcome(auditor, subject, scenario, examined)


def _outcome(auditor: Auditor, subject: Subject, scenario: Scenario, examined: Examined) -> Outcome | Stop:
    found = [examined]
    if isinstance(examined.seen, ObservedSteps):
        found.append(auditor.examine(subject, scenario._replace(task=_WithoutProbe(scenario), run=Run())))
    cell, watched = found[-1]
    if not isinstance(watched, ObservedJob) or not watched.ranks[0].steps:
        return Stop(cell["text"], cell["state"] == CRASH, cell["state"] == OK and not scenario.each_flag)

    def fed() -> Fed | str:
        if isinstance(examined.seen, ObservedSteps):
            return _fed(examined.seen)
        try:
            return _fed(auditor.traced(subject, scenario))
        except Failure as failure:
            return f"the rows could not be read ({failure.kind})"

    explains = {check.field: check.explains for check in all_checks()}
    faults, gaps = {}, []
    for each in found:
        gaps += each.cell["gaps"]
        for field, text in each.cell["faults"].items():
            faults[field] = Fault(text, explains[field])
    return Outcome(
        [log.summary for log in watched.ranks],
        watched.ranks[0].saved,
        fed,
        faults,
        gaps,
        [picture.step for picture in watched.ranks[0].pictures],
    )


def _fed(seen: ObservedSteps) -> Fed | str:
    rows = seen.rows
    if not rows or any(row.image is None or row.caption is None for row in rows):
        return "the rows could not be read"
    captions = []
    for row in rows:
        if row.caption in (EMPTY, NO_TEXT):  # which images lose their caption is chance
            captions.append(f"captions are dropped for {row.caption}")
        elif row.caption != seen.data.expected[str(row.image)]:
            captions.append(f"{row.image} meets {row.caption}")
    return Fed([str(row.image) for row in rows], captions)
