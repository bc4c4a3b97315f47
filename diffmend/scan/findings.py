"""Reads the faults off a plan: one for each fix that a script lacks."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping, NamedTuple

from diffmend.matching import CONFLICT, PENDING
from diffmend.patchfile import CODE, SEVERITIES, Answer
from diffmend.planning import Plan, Unit, line_in
from diffmend.workspace import File


class Finding(NamedTuple):
    patch: str
    severity: str
    line: int
    message: str
    certain: bool
    fixable: bool


class Script(NamedTuple):
    file: Path
    target: str
    origin: str
    findings: list[Finding]


def scripts_in(plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None = None) -> list[Script]:
    """`files` are those to tell of, by upstream path. With the `values` of a command, only what that meets counts."""
    scripts = {path: Script(file, plan.target.name, path, []) for path, file in files.items()}
    for unit in plan.units:
        paths = [path for path in unit.paths if path in files]
        path = next((path for path in paths if unit.fits[path].state == unit.state), paths[0] if paths else "")
        file = plan.files.get(path) if path and unit.state in (PENDING, CONFLICT) else None
        # An earlier version of a fix mends the fault too.
        is_mended = file and unit.patch.name in file.digests
        if not file or not file.base or is_mended or unit.patch.severity == "guard":
            continue
        met = Answer(True) if values is None else unit.patch.is_met(path, {**values, CODE: file.base.code})
        if met.holds is not False:
            is_certain = bool(met.holds) and unit.state == PENDING
            message = " ".join([unit.patch.harm, *_doubts(unit, met, file.base.code)])
            finding = Finding(
                unit.patch.name, unit.patch.severity, _line(unit, file), message, is_certain, unit.goes_in
            )
            scripts[path].findings.append(finding)
    for script in scripts.values():
        script.findings.sort(key=lambda each: (SEVERITIES.index(each.severity), each.line))
    return list(scripts.values())


def _doubts(unit: Unit, met: Answer, code: str) -> list[str]:
    doubts = []
    if met.holds is None:
        spelt = {"ranks": "the number of processes", "launcher": "the launcher"}
        spelt["launcher_precision"] = "the launcher's mixed precision"
        spelt.update({each: f"what the script sets --{each} to" for each in re.findall(r"args\.(\w+)=(?!=)", code)})
        names = [spelt.get(each, f"--{each}") for each in met.hinges_on if each.isidentifier()]
        names += [f"whether {each}" for each in met.hinges_on if not each.isidentifier()]
        doubts.append("This run may meet it" + (f", depending on {' and '.join(names)}." if names else "."))
    if unit.state == CONFLICT:
        doubts.append(f"This copy may have it, and the fix does not fit: {re.sub(r'^.*?:[0-9]+: ', '', unit.detail)}")
    elif unit.held:
        doubts.append(f"The fix is {unit.detail}, which does not fit.")
    return doubts


def _line(unit: Unit, file: File) -> int:
    """The first that the fix replaces, or else where it inserts."""
    at = re.match(rf"{re.escape(file.name)}:(\d+)", unit.detail)
    edits = [edit for edit in unit.fits[file.upstream_path].edits if not edit.key]
    if at or not edits or not file.base:
        return int(at[1]) if at else 1
    line = file.base.line_at(min(edits, key=lambda edit: (edit.start == edit.end, edit.start)).start)
    return line_in(file.text, file.base.text, line) if file.edits else line
