"""Makes the runs that a comparison needs of one version of a script, beside those that gave its cell."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Iterable, Iterator, NamedTuple, Sequence

from diffmend_plugins.audit.auditor import EPOCHS, Auditor, Examined, Subject, Unfit
from diffmend_plugins.audit.cells import CRASH, NOT_MEASURED, unjudged
from diffmend_plugins.audit.checks import Observed, Watched
from diffmend_plugins.audit.differences import Fault, Fed, Outcome, Stop
from diffmend_plugins.audit.discovery import all_checks
from diffmend_plugins.audit.tasks import JobScenario, Scenario
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tracer.course import Run
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.rows import EMPTY, NO_TEXT


class _AsJob(NamedTuple):
    """The probe replaces what a scenario's steps train on. This is the same run with nothing replaced."""

    scenario: Scenario
    name: str
    about: str
    ranks: int
    run: Run = Run()
    reference: Run | None = None
    saves_encoders: bool = False

    def fits(self, options: Collection[str]) -> bool:
        return self.scenario.fits(options)

    def data(self, folder: Path, options: Collection[str]) -> TracerData:
        return self.scenario.data(folder, options)

    def flags(self, data: TracerData, options: Collection[str]) -> list[object]:
        return [*self.scenario.flags(data, options), "--num_train_epochs", EPOCHS]

    def flags_of(self, run: Run, data: TracerData, options: Collection[str]) -> list[object]:
        return self.flags(data, options)


def sides_of(
    auditor: Auditor, script: Path, origin: str, scenarios: Sequence[Scenario]
) -> Iterator[tuple[dict[str, Any], Outcome | Stop]]:
    """For each scenario, the script's cell and what there is to compare."""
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
    if isinstance(examined.seen, Observed):
        found.append(auditor.examine(subject, _AsJob(scenario, scenario.name, scenario.about, scenario.ranks)))
    cell, watched = found[-1]
    if not isinstance(watched, Watched) or not watched.ranks[0].steps:
        return Stop(cell["text"], cell["state"] == CRASH)

    def fed() -> Fed | str:
        if isinstance(examined.seen, Observed):
            return _fed(examined.seen)
        assert isinstance(scenario, JobScenario)
        try:
            return _fed(auditor.traced(subject, scenario))
        except Failure as failure:
            return f"the rows could not be read ({failure.kind})"

    return Outcome(
        [course.summary for course in watched.ranks],
        watched.ranks[0].saved,
        fed,
        _faults(each.cell for each in found),
        [gap for each in found for gap in each.cell["gaps"]],
        [picture.step for picture in watched.ranks[0].pictures],
    )


def _faults(cells: Iterable[dict[str, Any]]) -> dict[str, Fault]:
    explains = {check.field: check.explains for check in all_checks()}
    return {field: Fault(text, explains[field]) for cell in cells for field, text in cell["faults"].items()}


def _fed(seen: Observed) -> Fed | str:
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
