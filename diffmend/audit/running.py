"""Runs a target's auditor in another interpreter, and reads what it finds. `diffmend_plugins.audit` is the other end."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from diffmend.audit.comparing import Comparison, Fixes, settle
from diffmend.system import worker
from diffmend.system.notices import log

_MOST_WORKERS = 4  # each holds a gigabyte of libraries
_MANY = 8  # scenarios, which are worth loading those again


class Cell(NamedTuple):
    """One script in one scenario."""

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


class Script(NamedTuple):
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

    @property
    def comparisons(self) -> dict[str, Comparison]:
        """By scenario. A script that did not start has a cell, and nothing was compared."""
        if not self.sides:
            return {}
        missing = Comparison(gaps=["the script could not be run"])
        return {scenario: self.sides.comparisons.get(scenario, missing) for scenario in self.cells}


class Findings(NamedTuple):
    scenarios: dict[str, str]  # what each is
    versions: dict[str, str]  # of the libraries


def run_auditor(module: str, scripts: list[Script], order: Mapping[str, Any], python: str | None) -> Findings:
    """Fills the scripts' cells in."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(len(scripts), cores, _MOST_WORKERS)
    runs = 1 if order["command"] else len(scripts[0].wanted or order["scenarios"]) or _MANY
    parts = min(cores, _MOST_WORKERS) // workers if runs >= _MANY else 1  # spare cores share a script's scenarios
    what = "Trying the cures on" if scripts[0].wanted else "Auditing"
    log.info(f"{what} {len(scripts)} script{'s' * (len(scripts) > 1)}; loading torch comes first")
    found = Findings({}, {})
    finished: Counter[Path] = Counter()
    shares = [scripts[number::workers] for number in range(workers) for _ in range(parts)]
    orders = [
        {
            **order,
            "scripts": [str(script.file) for script in share],
            "origins": [script.origin for script in share],
            "all_origins": [script.origin for script in scripts],
            "wanted": [script.wanted for script in share],
            "sides": [_files_of(script.sides) for script in share],
            "part": [number % parts, parts],
        }
        for number, share in enumerate(shares)
    ]
    for number, event in worker.ask(python, "the audit", module, orders):
        found.scenarios.update(event.get("scenarios", {}))
        found.versions.update(event.get("versions", {}))
        script = shares[number][event.get("script", 0)]
        script.swapped.extend(event.get("swapped", ()))
        if script.sides and "comparison" in event:
            script.sides.comparisons[event["scenario"]] = settle(event["comparison"], script.sides.fixes)
            for side, fields in event["sides"].items():
                script.sides.cells[side][event["scenario"]] = Cell(fields)
        if "cell" in event:
            script.cells[event["scenario"]] = Cell(event["cell"])
            log.debug(f"{script.name}, {event['scenario']}: {event['cell']['text']}")
        elif "finished" in event:
            finished[script.file] += 1
            if finished[script.file] == parts:
                _finish(script, list(found.scenarios), f"{list(finished.values()).count(parts)}/{len(scripts)}")
    return found


def _files_of(sides: Sides | None) -> dict[str, str]:
    return {side: str(file) for side, file in sides.files.items()} if sides else {}


def _finish(script: Script, scenarios: Sequence[str], progress: str) -> None:
    script.cells.update({name: script.cells.pop(name) for name in scenarios if name in script.cells})  # in order
    good = sum(cell.is_ok for cell in script.cells.values())
    log.debug("")
    log.info(f"[{progress}] {script.name}: {good} of {len(script.cells)} scenarios ok")
