"""Finds the patches that cure a faulty cell, by trying them.

A patch claims scenarios with its `Audit:` line. The claim alone proves nothing about the user's script, so the claiming
patches are put into a copy, and the scenario is run again. They are named as its cure only if it is then ok.
With `--compare`, the same is done for the stock side of a script that has fixes in.
"""

from __future__ import annotations

import posixpath
import tempfile
from pathlib import Path
from typing import Callable, Collection, Mapping

from diffmend.audit.running import AuditedScript, Cell, Sides
from diffmend.audit.variants import Changes, copy_of, with_fixes, without_fixes
from diffmend.patchfile import Run
from diffmend.planning import Plan, Selection
from diffmend.workspace import SingleFile, Tree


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
        versions = [(script, plans[script.file], met) for script in scripts if script.file in plans]
        for number, (script, plan, _) in enumerate(versions.copy()):
            sides = script.sides
            if sides and sides.files["stock"] != script.file and any(map(_is_faulty, sides.cells["stock"].values())):
                stock = _stock_version(script, sides, plan, copies.folder / f"stock{number}")
                versions.append((*stock, _met_by_stock(sides)))
        trials = []
        for script, plan, claiming in versions:
            for scenario, cell in script.cells.items():
                names = _claiming(plan, scenario, claiming) if _is_faulty(cell) else ()
                if names:
                    copy = copies.with_patches(script, plan, names)
                    copy.wanted.append(scenario)
                    trials.append((script, scenario, names, copy))
        if trials:
            audit(list(copies.by_text.values()))
    for script, scenario, names, copy in trials:
        if scenario in copy.cells and copy.cells[scenario].is_ok:
            script.cells[scenario] = script.cells[scenario]._replace(cures=names)
    for script in scripts:
        if script.sides and script.sides.files["stock"] == script.file:
            cells = script.sides.cells["stock"]
            cells.update({name: cell._replace(cures=script.cells[name].cures) for name, cell in cells.items()})


def _is_faulty(cell: Cell) -> bool:
    return cell.fields["state"] in ("crash", "fault")


def _stock_version(script: AuditedScript, sides: Sides, plan: Plan, folder: Path) -> tuple[AuditedScript, Plan]:
    """Return a copy without the fixes, which has the stock side's very cells, and the plan that puts them back."""
    file = copy_of(script, plan, without_fixes(plan), folder)
    tree = Tree(folder, SingleFile(file.name, sides.fixes.origin) if plan.tree.single else None)
    selection = Selection(only=[patch.name for patch in sides.fixes.patches])
    return script._replace(file=file, cells=sides.cells["stock"], sides=None), Plan(plan.target, tree, selection)


def _met_by_stock(sides: Sides) -> list[str]:
    """Return the fixes that claim the user's own command. A run that crashed tells no flags, so any crash may be its own."""
    fixes, names = sides.fixes, []
    for flags in sides.own_runs:
        run = Run({**flags, "script": posixpath.basename(fixes.origin)}, fixes.code)
        for patch in fixes.patches:
            is_seen = patch.severity == "crash" or (flags and patch.scenarios)
            if is_seen and not patch.is_guard and patch.is_met(fixes.origin, run).holds is not False:
                names.append(patch.name)
    return names


def _claiming(plan: Plan, scenario: str, met: Collection[str]) -> tuple[str, ...]:
    units = [unit for unit in plan.going_in if unit.patch.name in met or unit.patch.cures_in(unit.paths[0], scenario)]
    return tuple(dict.fromkeys(unit.patch.name for unit in units))


class _Copies:
    """Patched copies of scripts. Scenarios whose patches give the same text share one copy."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_text: dict[object, AuditedScript] = {}
        self._changes: dict[tuple[Path, tuple[str, ...]], Changes] = {}

    def with_patches(self, script: AuditedScript, plan: Plan, names: tuple[str, ...]) -> AuditedScript:
        if (script.file, names) not in self._changes:
            self._changes[script.file, names] = with_fixes(Plan(plan.target, plan.tree, Selection(only=names)))
        changes = self._changes[script.file, names]
        key = script.file, frozenset(changes.items())
        if key not in self.by_text:
            file = copy_of(script, plan, changes, self.folder / str(len(self.by_text)))
            self.by_text[key] = AuditedScript(f"{script.name}, patched", file, script.shown, script.origin, {}, [], [])
        return self.by_text[key]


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
