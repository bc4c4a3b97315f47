"""Tries the patches that claim a faulty cell on a copy of the script. Only those that make it ok are named as its cure."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Callable, Collection, Mapping

from diffmend.audit.running import Script
from diffmend.audit.variants import copy_of
from diffmend.planning import Plan, Selection


def name_cures(
    scripts: list[Script],
    plans: Mapping[Path, Plan],
    audit: Callable[[list[Script]], object],
    met: Collection[str] = (),
) -> None:
    """`plans` has the plan of each file that patches are known for. `audit` fills in the cells of the copies.

    `met` names the patches that claim the user's own command.
    """
    with tempfile.TemporaryDirectory(prefix="diffmend-cures-") as scratch:
        copies: dict[tuple[Path, bytes], Script] = {}
        trials = []
        for script in (script for script in scripts if script.file in plans):
            plan = plans[script.file]
            texts: dict[tuple[str, ...], bytes] = {}
            for scenario, cell in script.cells.items():
                names = tuple(
                    unit.patch.name
                    for unit in plan.units
                    if unit.goes_in and (unit.patch.name in met or unit.patch.cures_in(unit.paths[0], scenario))
                )
                if not names or cell.fields["state"] not in ("crash", "fault"):
                    continue
                if names not in texts:
                    texts[names] = Plan(plan.target, plan.files.tree, Selection(only=names)).writes[0].new or b""
                key = script.file, texts[names]
                if key not in copies:
                    file = copy_of(script, texts[names], Path(scratch, str(len(copies))).resolve())
                    copies[key] = Script(f"{script.name}, patched", file, script.shown, script.origin, {}, [], [])
                copies[key].wanted.append(scenario)
                trials.append((script, scenario, names, copies[key]))
        if copies:
            audit(list(copies.values()))
    for script, scenario, names, copy in trials:
        if scenario in copy.cells and copy.cells[scenario].is_ok:
            script.cells[scenario] = script.cells[scenario]._replace(cures=names)


def excuse_older(scripts: list[Script]) -> None:
    """A crash that no patch cures, in a script that is older than its library, may be the library's doing."""
    for script in scripts:
        for scenario in script.cells:
            sides = script.side_cells(scenario)
            patched = sides.get("patched")
            if script.cells[scenario].cures or (patched and patched.is_ok):
                continue
            for cell in (script.cells[scenario], *sides.values()):
                fields = cell.fields
                if "older" in fields:
                    text = f"not measured: {fields.pop('older')} ({fields['text']})"
                    fields.update(state="not-measured", mark="?", text=text)
