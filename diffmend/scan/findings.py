"""Reads the faults off a plan: a script has one finding for each fix that it lacks.

A finding is certain only if the fix fits and, where a command is given, that command surely meets the fault. Otherwise
its message says "may", and why.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

from diffmend.matching import CONFLICT, PENDING
from diffmend.patchfile import SEVERITIES, Answer, Run
from diffmend.planning import Plan, Unit, line_in, line_named_in
from diffmend.workspace import File

_IN_WORDS = {
    "ranks": "the number of processes",
    "launcher": "the launcher",
    "launcher_precision": "the launcher's mixed precision",
}


class Finding(NamedTuple):
    patch: str
    severity: str
    line: int
    message: str
    certain: bool
    fixable: bool


class ScannedScript(NamedTuple):
    file: Path
    target: str
    origin: str  # the upstream path of the script that it is a copy of
    findings: list[Finding]


class _Lack(NamedTuple):
    """A fix that one file lacks."""

    unit: Unit
    file: File
    code: str  # the file without its fixes, as `Source.code` gives it
    met: Answer  # whether the command meets the fault

    @property
    def is_upgrade(self) -> bool:
        return self.unit.patch.name in self.file.digests


def scripts_in(
    plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None = None
) -> list[ScannedScript]:
    """`files` are those to report, by upstream path. With the `values` of a command, only what it may meet counts."""
    scripts = {path: ScannedScript(file, plan.target.name, path, []) for path, file in files.items()}
    for lack in _lacks(plan, files, values):
        patch = lack.unit.patch
        # An earlier version of a fix mends the fault too, and a guard mends none.
        if lack.met.holds is False or lack.is_upgrade or patch.is_guard:
            continue
        finding = Finding(
            patch=patch.name,
            severity=patch.severity,
            line=_line(lack.unit, lack.file),
            message=" ".join([patch.harm, *_doubts(lack)]),
            certain=bool(lack.met.holds) and lack.unit.state == PENDING,
            fixable=lack.unit.goes_in,
        )
        scripts[lack.file.upstream_path].findings.append(finding)
    for script in scripts.values():
        script.findings.sort(key=lambda each: (SEVERITIES.index(each.severity), each.line))
    return list(scripts.values())


def patches_for(plan: Plan, files: Mapping[str, Path], values: Mapping[str, object]) -> set[str]:
    """Return the patches that `--fix` applies for a command: those of its findings, and those that need an upgrade.

    A guard mends no fault, so it goes in only if it is an optional one, which the user has asked for.
    """
    names = set()
    for lack in _lacks(plan, files, values):
        patch = lack.unit.patch
        is_wanted = lack.met.holds is not False and (patch.optional or not patch.is_guard)
        if is_wanted or lack.is_upgrade:
            names.add(patch.name)
    return names


def _lacks(plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None) -> Iterator[_Lack]:
    for unit in plan.units:
        paths = [path for path in unit.paths if path in files]
        if not paths or unit.state not in (PENDING, CONFLICT):
            continue
        # A fix for several files is reported once, in the first file that gives it its state.
        path = next((path for path in paths if unit.fits[path].state == unit.state), paths[0])
        file = plan.files.get(path)
        if file and file.base:
            met = Answer(True) if values is None else unit.patch.is_met(path, Run(values, file.base.code))
            yield _Lack(unit, file, file.base.code, met)


def _doubts(lack: _Lack) -> list[str]:
    """Return the sentences that say why a finding is not certain, or cannot be fixed."""
    doubts = []
    if lack.met.holds is None:
        unknowns = [_in_words(name, lack.code) for name in lack.met.depends_on if name.isidentifier()]
        unknowns += [f"whether {clause}" for clause in lack.met.depends_on if not clause.isidentifier()]
        if unknowns:
            doubts.append(f"This run may meet it, depending on {' and '.join(unknowns)}.")
        else:
            doubts.append("This run may meet it.")
    if lack.unit.state == CONFLICT:
        without_place = re.sub(r"^.*?:[0-9]+: ", "", lack.unit.detail)
        doubts.append(f"This copy may have it, and the fix does not fit: {without_place}")
    elif lack.unit.held:
        doubts.append(f"The fix is {lack.unit.detail}, which does not fit.")
    return doubts


def _in_words(name: str, code: str) -> str:
    if re.search(rf"args\.{name}=(?!=)", code):
        return f"what the script sets --{name} to"
    return _IN_WORDS.get(name, f"--{name}")


def _line(unit: Unit, file: File) -> int:
    """Return the line that a conflict names, or the first that the fix replaces, or else where it inserts."""
    named = line_named_in(unit.detail, file.name)
    edits = [edit for edit in unit.fits[file.upstream_path].edits if not edit.key]
    if named or not edits or not file.base:
        return named or 1
    replacements = [edit for edit in edits if edit.start < edit.end]
    line = file.base.line_at(min(edit.start for edit in replacements or edits))
    return line_in(file.text, file.base.text, line) if file.edits else line
