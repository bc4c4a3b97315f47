"""Reads the faults off a plan: one for each fix that a script lacks."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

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
    for unit, file, code, met in _lacking(plan, files, values):
        is_mended = unit.patch.name in file.digests  # an earlier version of a fix mends the fault too
        if met.holds is False or is_mended or unit.patch.severity == "guard":
            continue
        is_certain = bool(met.holds) and unit.state == PENDING
        message = " ".join([unit.patch.harm, *_doubts(unit, met, code)])
        finding = Finding(unit.patch.name, unit.patch.severity, _line(unit, file), message, is_certain, unit.goes_in)
        scripts[file.upstream_path].findings.append(finding)
    for script in scripts.values():
        script.findings.sort(key=lambda each: (SEVERITIES.index(each.severity), each.line))
    return list(scripts.values())


def patches_for(plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None = None) -> set[str]:
    """The patches that `--fix` selects: those of the findings, and those of which an earlier version is in.

    A guard mends no fault, so it is not among those of a command.
    """
    names = set()
    for unit, file, _, met in _lacking(plan, files, values):
        is_upgrade = unit.patch.name in file.digests
        is_wanted = met.holds is not False and (values is None or unit.patch.severity != "guard")
        if is_upgrade or is_wanted:
            names.add(unit.patch.name)
    return names


def _lacking(
    plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None
) -> Iterator[tuple[Unit, File, str, Answer]]:
    """Each fix that one of the files lacks, with that file, its code, and whether the command meets the fault."""
    for unit in plan.units:
        paths = [path for path in unit.paths if path in files]
        if not paths or unit.state not in (PENDING, CONFLICT):
            continue
        path = next((path for path in paths if unit.fits[path].state == unit.state), paths[0])
        file = plan.files.get(path)
        if file and file.base:
            code = file.base.code
            yield unit, file, code, Answer(True) if values is None else unit.patch.is_met(path, {**values, CODE: code})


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
