"""Finds the patches that cure a faulty cell, by trying them.

A patch claims scenarios with its `Audit:` line. The claim alone proves nothing about the user's script, so the claiming
patches are put into a copy, and the scenario is run again. They are named as its cure only if it is then ok.
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Callable, Collection, Mapping

from diffmend.audit.running import AuditedScript
from diffmend.audit.variants import copy_of
from diffmend.planning import Plan, Selection


def name_cures(
    scripts: list[AuditedScript],
    plans: Mapping[Path, Plan],
    audit: Callable[[list[AuditedScript]], object],
    met: Collection[str] = (),
) -> None:
    """`plans` has the plan of each file that patches are known for. `audit` fills in the cells of the copies.

    `met` names the patches that claim the user's own command.
    """
    with tempfile.TemporaryDirectory(prefix="diffmend-cures-") as scratch:
        copies = _Copies(Path(scratch).resolve())
        trials = []
        for script in scripts:
            plan = plans.get(script.file)
            for scenario, cell in script.cells.items():
                if not plan or cell.fields["state"] not in ("crash", "fault"):
                    continue
                names = _claiming(plan, scenario, met)
                if names:
                    copy = copies.with_patches(script, plan, names)
                    copy.wanted.append(scenario)
                    trials.append((script, scenario, names, copy))
        if trials:
            audit(list(copies.by_text.values()))
    for script, scenario, names, copy in trials:
        if scenario in copy.cells and copy.cells[scenario].is_ok:
            script.cells[scenario] = script.cells[scenario]._replace(cures=names)


def _claiming(plan: Plan, scenario: str, met: Collection[str]) -> tuple[str, ...]:
    return tuple(
        unit.patch.name
        for unit in plan.going_in
        if unit.patch.name in met or unit.patch.cures_in(unit.paths[0], scenario)
    )


class _Copies:
    """Patched copies of scripts. Scenarios whose patches give the same text share one copy."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_text: dict[tuple[Path, bytes], AuditedScript] = {}
        self._texts: dict[tuple[Path, tuple[str, ...]], bytes] = {}

    def with_patches(self, script: AuditedScript, plan: Plan, names: tuple[str, ...]) -> AuditedScript:
        if (script.file, names) not in self._texts:
            self._texts[script.file, names] = Plan(plan.target, plan.tree, Selection(only=names)).writes[0].new or b""
        text = self._texts[script.file, names]
        if (script.file, text) not in self.by_text:
            file = copy_of(script, text, self.folder / str(len(self.by_text)))
            copy = AuditedScript(f"{script.name}, patched", file, script.shown, script.origin, {}, [], [])
            self.by_text[script.file, text] = copy
        return self.by_text[script.file, text]


def excuse_older(scripts: list[AuditedScript]) -> None:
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
