"""Runs a target's auditor in the user's interpreter, and reads its results. `diffmend_plugins.audit` is the other end.

The scripts are shared out among a few workers. Where there are more cores than scripts, several workers share the
scenarios of one script.
"""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from diffmend.audit.comparing import HARM, Comparison, Fixes, settle
from diffmend.errors import counted
from diffmend.system import worker
from diffmend.system.notices import log

_MOST_WORKERS = 4  # each holds a gigabyte of libraries
_SCENARIOS_WORTH_SHARING = 8  # with fewer, it takes longer to load those libraries again than to run them


class Cell(NamedTuple):
    """The result of one script in one scenario."""

    fields: dict[str, Any]
    cures: Sequence[str] = ()

    @property
    def is_ok(self) -> bool:
        return bool(self.fields["state"] == "ok")


class Sides(NamedTuple):
    """A script without any fix, and with all."""

    files: dict[str, Path]
    fixes: Fixes
    cells: dict[str, dict[str, Cell]]  # by side and scenario
    comparisons: dict[str, Comparison]  # by scenario
    own_runs: list[Mapping[str, object]]  # the flags with which the stock side ran the user's command, if there is one


class AuditedScript(NamedTuple):
    name: str
    file: Path
    shown: Path
    origin: str  # the upstream path of the script that it is, or is most like
    cells: dict[str, Cell]  # by scenario; one that the script has no flag for is missing
    wanted: list[str]  # the scenarios to run, if not all that were ordered
    swapped: list[dict[str, str]]  # what stood in for a part of the user's own command
    sides: Sides | None = None  # where they are to be compared

    def side_cells(self, scenario: str) -> dict[str, Cell]:
        cells = self.sides.cells if self.sides else {}
        return {side: own[scenario] for side, own in cells.items() if scenario in own}

    def is_ok_in(self, scenario: str) -> bool:
        """Whether there is nothing to see in this scenario, before or after the fixes."""
        comparison = self.comparisons.get(scenario)
        cells = [self.cells[scenario], *self.side_cells(scenario).values()]
        return all(cell.is_ok for cell in cells) and (comparison is None or comparison.holds)

    @property
    def is_clean(self) -> bool:
        return all(cell.is_ok for cell in self.cells.values())

    @property
    def is_harmed(self) -> bool:
        return any(comparison.state == HARM for comparison in self.comparisons.values())

    @property
    def is_unharmed(self) -> bool:
        """This is not the opposite of `is_harmed`: a comparison that could not be made is neither."""
        return all(comparison.holds for comparison in self.comparisons.values())

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """By scenario. A script that did not start has a cell, and nothing was compared."""
        if not self.sides:
            return {}
        missing = Comparison(gaps=["the script could not be run"])
        return {scenario: self.sides.comparisons.get(scenario, missing) for scenario in self.cells}


class Legend(NamedTuple):
    """What a report says beside its cells."""

    scenarios: dict[str, str]  # what each is, in words
    versions: dict[str, str]  # of the libraries


def run_auditor(module: str, scripts: list[AuditedScript], order: Mapping[str, Any], python: str | None) -> Legend:
    """Fill in the scripts' cells."""
    shares, parts = _shares(scripts, order)
    what = "Trying the cures on" if scripts[0].wanted else "Auditing"
    count = len({script.shown for script in scripts})  # a script is there once for each set of cures
    log.info(f"{what} {counted(count, 'script')}; loading torch comes first")
    orders = []
    for number, share in enumerate(shares):
        own = [_order_for(script) for script in share]
        origins = [script.origin for script in scripts]
        orders.append({**order, "scripts": own, "all_origins": origins, "part": [number % parts, parts]})

    legend = Legend({}, {})
    finished_parts: Counter[Path] = Counter()
    finished_scripts = 0
    for number, event in worker.ask(python, "the audit", module, orders):
        legend.scenarios.update(event.get("scenarios", {}))
        legend.versions.update(event.get("versions", {}))
        script = shares[number][event.get("script", 0)]
        _take_in(script, event)
        if script.sides and order["command"] and "comparison" in event:
            script.sides.own_runs.append(event["comparison"]["flags"])
        if "finished" in event:
            finished_parts[script.file] += 1
            if finished_parts[script.file] == parts:
                finished_scripts += 1
                _finish(script, list(legend.scenarios), f"{finished_scripts}/{len(scripts)}")
    return legend


def _shares(scripts: list[AuditedScript], order: Mapping[str, Any]) -> tuple[list[list[AuditedScript]], int]:
    """Return the scripts of each worker, and the number of workers that share one script's scenarios."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(cores, _MOST_WORKERS)
    groups = min(len(scripts), workers)
    named = scripts[0].wanted or order["scenarios"]
    has_many_runs = not order["command"] and (not named or len(named) >= _SCENARIOS_WORTH_SHARING)
    parts = workers // groups if has_many_runs else 1
    shares = []
    for number in range(groups):
        shares += [scripts[number::groups]] * parts
    return shares, parts


def _order_for(script: AuditedScript) -> dict[str, object]:
    sides = {side: str(file) for side, file in script.sides.files.items()} if script.sides else {}
    return {"file": str(script.file), "origin": script.origin, "wanted": script.wanted, "sides": sides}


def _take_in(script: AuditedScript, event: Mapping[str, Any]) -> None:
    script.swapped.extend(event.get("swapped", ()))
    if script.sides and "comparison" in event:
        script.sides.comparisons[event["scenario"]] = settle(event["comparison"], script.sides.fixes)
        for side, fields in event["sides"].items():
            script.sides.cells[side][event["scenario"]] = Cell(fields)
    if "cell" in event:
        script.cells[event["scenario"]] = Cell(event["cell"])
        log.debug(f"{script.name}, {event['scenario']}: {event['cell']['text']}")


def _finish(script: AuditedScript, scenarios: Sequence[str], progress: str) -> None:
    for name in scenarios:  # several workers may have filled the cells in any order
        if name in script.cells:
            script.cells[name] = script.cells.pop(name)
    good = [cell for cell in script.cells.values() if cell.is_ok]
    log.debug("")
    log.info(f"[{progress}] {script.name}: {len(good)} of {len(script.cells)} scenarios ok")
