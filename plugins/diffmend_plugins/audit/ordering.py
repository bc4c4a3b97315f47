"""Works through one script of the engine's order, and reports its cells and comparisons as they come."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, Mapping, Sequence

from diffmend_plugins.audit import own_run
from diffmend_plugins.audit.auditor import Auditor, Subject, Unfit
from diffmend_plugins.audit.cells import NOT_MEASURED, unjudged
from diffmend_plugins.audit.differences import compare
from diffmend_plugins.audit.scenarios import Scenario
from diffmend_plugins.audit.sides import sides_of
from diffmend_plugins.harness.worker import Tell


def audit_script(
    auditor: Auditor,
    script: Path,
    origin: str,
    scenarios: Sequence[Scenario],
    sides: Mapping[str, str],
    order: Mapping[str, Any],
    tell: Tell,
) -> None:
    """`sides` has the files of its `stock` and its `patched` version, if those are to be compared."""
    files = {side: Path(file) for side, file in sides.items()}
    try:
        subject = _first_that_starts(auditor, list(dict.fromkeys([script, *files.values()])), origin)
        if order["command"]:
            run = auditor.own_run(subject, origin, order["command"])
            tell(swapped=run.swapped())
            scenarios = [run.scenario]
    except Unfit as reason:
        name = own_run.NAME if order["command"] else scenarios[0].name
        tell(scenario=name, cell=unjudged(NOT_MEASURED, f"not measured: {reason}"))
        return
    part, parts = order["part"]
    share = [each for each in scenarios if each.fits(subject.options)][part::parts]
    if not files:
        for name, cell in auditor.cells(subject, share):
            tell(scenario=name, cell=cell)
        return
    share = [each for each in share if not each.each_flag]  # which has no one run to compare
    versions = {file: sides_of(auditor, file, origin, share) for file in (script, *files.values())}
    for scenario in share:
        found = {file: next(version) for file, version in versions.items()}
        cells = {side: found[file][0] for side, file in files.items()}
        comparison = compare(found[files["stock"]][1], found[files["patched"]][1])
        tell(scenario=scenario.name, cell=found[script][0], sides=cells, comparison=comparison)


def _first_that_starts(auditor: Auditor, versions: Sequence[Path], origin: str) -> Subject:
    """It tells which flags there are. That another version does not start is a result of the comparison."""
    for version in versions[:-1]:
        with suppress(Unfit):
            return auditor.subject(version, origin)
    return auditor.subject(versions[-1], origin)
