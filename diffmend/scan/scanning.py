"""Scans one set of files, for all of their faults or for those of a command."""

from __future__ import annotations

import posixpath
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.matching import CONFLICT, PENDING
from diffmend.planning import Part, Plan, Selection, Unit, ignored_in
from diffmend.rules import RULES
from diffmend.scan.facts import LocalRun
from diffmend.scan.findings import ScannedScript, parts_for, scripts_in
from diffmend.scan.flags import values_of
from diffmend.scan.general import AnyTrainer
from diffmend.scan.history import OldCopy
from diffmend.scan.notes import notes_for
from diffmend.scan.sorting import FileSet, Unchecked
from diffmend.syntax.source import Source
from diffmend.system.launcher import Command
from diffmend.system.notices import log
from diffmend.workspace import File, interrupted


class Met(NamedTuple):
    """What one command meets."""

    scripts: list[ScannedScript]
    parts: set[Part]  # the fixes that `--fix` applies for it
    notes: Sequence[str] = ()


class Scan:
    """To make one is to plan the fixes of its files, once for any number of commands."""

    def __init__(self, file_set: FileSet, selection: Selection) -> None:
        self.file_set = file_set
        self.selection = selection
        self.unchecked: list[Unchecked] = []
        self._plan: Plan | None = None
        self._readable: dict[str, Path] = {}
        self._old_copies: dict[str, OldCopy] = {}
        self._trainers: dict[str, AnyTrainer] = {}
        target, tree, files = file_set
        if interrupted(tree):
            log.info(f"note: an apply or revert in {tree.shown} was cut off; `status` finishes it")
        # A skipped fix is only left out of the report, so that others which require it can still be reported.
        # Upstream's own fixes and the rules are read beside our fixes, so `--only` with one of their names plans all of ours.
        is_beside = selection.faults_of_history(target) or selection.among(RULES)
        planned = Selection() if is_beside and selection.only else selection
        try:
            self._plan = file_set.plan(planned._replace(skip=()))
        except UserError as error:
            self.unchecked = [Unchecked(file, str(error)) for file in files.values()]
            return
        self._readable = dict(files)
        if self._plan:
            self._set_aside_unreadable(self._plan)
            self._read_history(self._plan)

    @property
    def ignored(self) -> set[str]:
        """The faults that a comment in some file silences."""
        names = {unit.patch.name for unit in self._plan.units if unit.is_ignored} if self._plan else set()
        for copy in self._old_copies.values():
            names |= ignored_in(copy.file.text).intersection(self.file_set.target.history.by_name)
        return names

    def faults(self) -> list[ScannedScript]:
        if not self._plan:
            return [ScannedScript(file, self.file_set.target.name, path, []) for path, file in self._readable.items()]
        return self._selected(scripts_in(self._plan, self._readable))

    def met_by(self, command: Command) -> Met:
        """The set's first file is the command's script."""
        plan = self._plan
        if not plan:
            return Met(self.faults(), set())
        origin, name = next(iter(self.file_set.files.items()))
        file = plan.files.get(origin) if origin in self._readable else None
        if not (file and file.base):
            return Met([], set())
        if plan.missing_requirements:
            others = ", ".join(plan.missing_requirements)
            log.info(f"note: {name} is checked alone, without {others}; scan their folder too")
        values = {**values_of(file.base, command), "script": posixpath.basename(origin)}
        run = LocalRun(values, file.base.code, command.folder)
        scripts = self._selected(scripts_in(plan, self._readable, values, command.folder), run)
        # An optional fix may have ended what a note tells of, so a note asks about the file as it is.
        code = file.base.code if file.text == file.base.text else Source(file.name, file.text).code
        notes = notes_for(plan.target, origin, run._replace(code=code))
        parts = parts_for(plan, self._readable, values, command.folder)
        # In an old copy, a patch may mend a fault that its own condition, written for the pin, does not speak of.
        met = {finding.patch for script in scripts for finding in script.findings if finding.fixable}
        parts |= {
            (fix.patch, origin)
            for fix in plan.target.history.rows
            if fix.name in met and fix.patch and origin in fix.paths
        }
        return Met(scripts, parts, notes)

    def _set_aside_unreadable(self, plan: Plan) -> None:
        """A file that cannot be read or compiled is noted as unchecked."""
        doubtful: set[str] = set()
        for unit in plan.conflicts:
            doubtful.update(unit.paths)
        for path in sorted(doubtful.intersection(self._readable)):
            try:
                file = plan.files.get(path)
                if file and file.base:
                    file.base.compile()
            except Conflict as conflict:
                self.unchecked.append(Unchecked(self._readable.pop(path), str(conflict)))

    def _read_history(self, plan: Plan) -> None:
        for path in list(self._readable):
            units = {unit.patch.name: unit for unit in plan.units if path in unit.paths}
            try:
                file = plan.files.get(path)
                if file:
                    self._old_copies[path] = OldCopy(plan.target, file, units)
                    self._apply_rules(file, units)
            except Conflict as conflict:
                self.unchecked.append(Unchecked(self._readable.pop(path), str(conflict)))

    def _apply_rules(self, file: File, units: dict[str, Unit]) -> None:
        """They read the file as it is, with the fixes that it has."""
        if not (file.base and file.name.endswith(".py")):
            return
        covered = {name for name, unit in units.items() if unit.state in (PENDING, CONFLICT)}
        covered.update(finding.patch for finding in self._old_copies[file.upstream_path].findings(None))
        source = Source(file.name, file.text) if file.edits else file.base
        source.flags_module = file.base.flags_module
        self._trainers[file.upstream_path] = AnyTrainer(source, self.selection, covered)

    def _selected(self, scripts: list[ScannedScript], run: LocalRun | None = None) -> list[ScannedScript]:
        """Add the faults that upstream has mended since and those of the rules, and keep those that the user has asked for."""
        target = self.file_set.target
        parts = self.selection.parts(target) | self.selection.faults_of_history(target)
        for script in scripts:
            if script.origin in self._old_copies:
                script.findings.extend(self._old_copies[script.origin].findings(run))
            findings = [each for each in script.findings if (each.patch, script.origin) in parts]
            if script.origin in self._trainers:
                findings += self._trainers[script.origin].findings(run)
            script.findings[:] = sorted(findings, key=lambda each: (each.order, each.line))
        return scripts
