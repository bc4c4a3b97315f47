"""Reads the faults off a plan: a script has one finding for each fix that it lacks.

A finding is certain only if the fix fits, no line of the owner's may work round the fault and, where a command is given,
that command surely meets it. Otherwise its message says "may", and why. Without a command, the message says which flags
bring the fault on.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

from diffmend.matching import CONFLICT, NOT_NEEDED, PENDING
from diffmend.patchfile import LABELS, Answer, Patch, Run, answer, conditions_in_words, name_in_words, read_condition
from diffmend.planning import Part, Plan, Unit, line_in, line_named_in
from diffmend.scan.facts import LocalRun, with_facts
from diffmend.scan.moved import module_with_the_code
from diffmend.scan.workarounds import Workarounds
from diffmend.syntax.source import Source
from diffmend.workspace import File, modules_beside


class Finding(NamedTuple):
    patch: str  # or the name of a rule, or of a fault that upstream has mended itself
    severity: str
    impact: str
    line: int
    message: str
    certain: bool
    fixable: bool
    commit: str = ""  # with which upstream has mended it, and the first release that has that commit
    release: str = ""

    @property
    def fields(self) -> dict[str, object]:
        """As JSON has them. Only a fault of upstream's history has a commit and a release."""
        left_out = () if self.commit else ("commit", "release")
        return {name: value for name, value in self._asdict().items() if name not in left_out}

    @property
    def label(self) -> str:
        return self.impact or self.severity

    @property
    def order(self) -> tuple[int, bool]:
        """Sorts the worst first, and among equals those that are certain."""
        return LABELS.index(self.label), not self.certain


class ScannedScript(NamedTuple):
    file: Path
    target: str  # this and the next are empty where only the general rules have looked at the file
    origin: str  # the upstream path of the script that it is a copy of
    findings: list[Finding]


class _Lack(NamedTuple):
    """A fix that one file lacks."""

    unit: Unit
    file: File
    run: Run  # without a command, it has no values
    met: Answer  # whether the command meets the fault
    moved_to: Path | None  # the module beside the file that now has the fault's code

    @property
    def is_upgrade(self) -> bool:
        return self.unit.patch.name in self.file.digests


def scripts_in(
    plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None = None, folder: Path | None = None
) -> list[ScannedScript]:
    """`files` are those to report, by upstream path.

    With the `values` of a command, only what it may meet counts. It starts in `folder`, if that is known.
    """
    scripts = {path: ScannedScript(file, plan.target.name, path, []) for path, file in files.items()}
    workarounds: dict[str, Workarounds] = {}
    for lack in _lacks(plan, files, values, folder):
        patch, path = lack.unit.patch, lack.file.upstream_path
        # An earlier version of a fix mends the fault too, and a guard mends none.
        if lack.met.holds is False or lack.is_upgrade or patch.is_guard:
            continue
        sentences = [patch.harm_to(path, lack.run)]
        if values is None:
            sentences += trigger_of(patch.conditions_of(path), lack.run)
        sentences += _doubts(lack)
        is_certain = bool(lack.met.holds) and lack.unit.state == PENDING
        own_line = is_certain and workarounds.setdefault(path, Workarounds(plan.target, lack.file)).line_for(lack.unit)
        if own_line:
            sentences.append(
                f"This copy may have it, unless your line {_as_it_is(lack.file, own_line)} works round it."
            )
        finding = Finding(
            patch=patch.name,
            severity=patch.severity,
            impact=patch.impact,
            line=_line(lack.unit, lack.file),
            message=" ".join(sentences),
            certain=is_certain and not own_line,
            fixable=lack.unit.goes_in,
        )
        scripts[path].findings.append(finding)
    return list(scripts.values())


def parts_for(plan: Plan, files: Mapping[str, Path], values: Mapping[str, object], folder: Path | None) -> set[Part]:
    """Return the fixes that `--fix` applies for a command: those of its findings, and those that need an upgrade.

    A guard mends no fault, so it goes in only if it is an optional one, which the user has asked for.
    """
    parts: set[Part] = set()
    for lack in _lacks(plan, files, values, folder):
        patch = lack.unit.patch
        is_wanted = lack.met.holds is not False and (patch.optional or not patch.is_guard)
        if is_wanted or lack.is_upgrade:
            parts.update((patch.name, path) for path in lack.unit.paths)
    return parts


def _lacks(
    plan: Plan, files: Mapping[str, Path], values: Mapping[str, object] | None, folder: Path | None
) -> Iterator[_Lack]:
    modules: dict[str, dict[Path, Source]] = {}
    for unit in plan.units:
        paths = [path for path in unit.paths if path in files]
        if not paths or unit.state not in (PENDING, CONFLICT, NOT_NEEDED) or unit.is_ignored:
            continue
        # A fix for several files is reported once, in the first file that gives it its state.
        path = next((path for path in paths if unit.fits[path].state == unit.state), paths[0])
        file = plan.files.get(path)
        if not (file and file.base):
            continue
        moved_to = None
        if unit.state == NOT_NEEDED:
            if path not in modules:
                modules[path] = {} if file.is_stock else modules_beside(files[path], file.base)
            moved_to = module_with_the_code(unit.patch.files[path], file.base, modules[path])
            if not moved_to:
                continue
        code = file.base.code
        if moved_to:  # a condition asks about code that may now lie in either file
            code += modules[path][moved_to].code
        if values is None:
            yield _Lack(unit, file, Run({}, code), Answer(not _is_ruled_out(unit.patch, path, code)), moved_to)
        else:
            run = with_facts(unit.patch.conditions_of(path), LocalRun(values, code, folder))
            yield _Lack(unit, file, run, unit.patch.is_met(path, run), moved_to)


def _is_ruled_out(patch: Patch, path: str, code: str) -> bool:
    """Whether this file's text shows that no command meets the fault, as where it lacks the flag that brings it on.

    A fault with `When: False` is met by other code than a training run, so it is still listed.
    """
    without_text, with_text = patch.is_met(path, Run({})), patch.is_met(path, Run({}, code))
    return with_text.holds is False and without_text.holds is not False


def trigger_of(conditions: Sequence[str], run: Run) -> list[str]:
    """Return a sentence that says which runs meet the fault, unless all do."""
    clauses = conditions_in_words(conditions, run)
    if not clauses or any(answer(read_condition(text), run).holds for text in conditions):
        return []
    return [f"A run meets it if {', or if '.join(clauses)}."]


def doubt_about(met: Answer, run: Run) -> list[str]:
    """Return a sentence that says what it depends on whether the run meets the fault, unless that is settled."""
    if met.holds is not None:
        return []
    unknowns = [_in_words(name, run.code or "") for name in met.depends_on if name.isidentifier()]
    unknowns += [f"whether {clause}" for clause in met.depends_on if not clause.isidentifier()]
    return [f"This run may meet it, depending on {' and '.join(unknowns)}." if unknowns else "This run may meet it."]


def _doubts(lack: _Lack) -> list[str]:
    """Return the sentences that say why a finding is not certain, or cannot be fixed."""
    doubts = doubt_about(lack.met, lack.run)
    if lack.moved_to:
        doubts.append(f"This copy may have it in {lack.moved_to.name}, which it imports; no fix reaches that file.")
    elif lack.unit.state == CONFLICT:
        without_place = re.sub(r"^.*?:[0-9]+: ", "", lack.unit.detail)
        doubts.append(f"This copy may have it, and the fix does not fit: {without_place}")
    elif lack.unit.held:
        doubts.append(f"The fix is {lack.unit.detail}, which does not fit or is ignored.")
    return doubts


def _in_words(name: str, code: str) -> str:
    if re.search(rf"\.{name}=(?!=)", code) and f"--{name}" in code:
        return f"what the script sets --{name} to"
    return name_in_words(name)


def _line(unit: Unit, file: File) -> int:
    """Return the line that a conflict names, or the first that the fix replaces, or else where it inserts."""
    named = line_named_in(unit.detail, file.name)
    edits = [edit for edit in unit.fits[file.upstream_path].edits if not edit.key]
    if named or not edits or not file.base:
        return named or 1
    replacements = [edit for edit in edits if edit.start < edit.end]
    return _as_it_is(file, file.base.line_at(min(edit.start for edit in replacements or edits)))


def _as_it_is(file: File, line: int) -> int:
    """Return where a line of the base stands in the file, which may have fixes."""
    return line_in(file.text, file.base.text, line) if file.base and file.edits else line
