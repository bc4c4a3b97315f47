"""Scans one set of files, for all of their faults or for those of one command, and applies the fixes on request."""

from __future__ import annotations

import posixpath
from pathlib import Path

from diffmend.errors import Conflict, UserError
from diffmend.matching import PENDING
from diffmend.planning import Plan, Selection
from diffmend.scan.findings import ScannedScript, patches_for, scripts_in
from diffmend.scan.flags import values_of
from diffmend.scan.sorting import FileSet, Unchecked
from diffmend.system.launcher import Command
from diffmend.system.notices import log
from diffmend.workspace import interrupted, writing


class Scan:
    """To make one is to scan. With a command, the set's first file is that command's script."""

    def __init__(self, file_set: FileSet, selection: Selection, command: Command | None) -> None:
        self.file_set = file_set
        self.selection = selection
        self.scripts: list[ScannedScript] = []
        self.unchecked: list[Unchecked] = []
        self.unmet: set[str] = set()  # the patches of the faults that only other commands meet
        self._for_command: set[str] | None = None  # the patches that `fix` applies, if not all
        target, tree, files = file_set
        if interrupted(tree):
            log.info(f"note: an apply or revert in {tree.shown} was cut off; `status` finishes it")
        try:
            # A skipped fix is only left out of the report, so that others which require it can still be reported.
            plan = file_set.plan(selection._replace(skip=()))
        except UserError as error:
            self.unchecked = [Unchecked(file, str(error)) for file in files.values()]
            return
        if not plan:
            self.scripts = [ScannedScript(file, target.name, path, []) for path, file in files.items()]
        elif command:
            self._scan_command(plan, self._readable(plan), command)
        else:
            self.scripts = self._selected(scripts_in(plan, self._readable(plan)))

    def has_conflict(self) -> bool:
        """Whether some fix that `fix` would apply does not fit."""
        plan = self.file_set.plan(self.selection, self._for_command) if self.scripts else None
        return bool(plan and plan.conflicts)

    def fix(self) -> dict[Path, list[str]]:
        """Apply the fixes that fit. Return the patches that went into each file, scanned or only required."""
        tree = self.file_set.tree
        with writing(tree) as writer:
            plan = self.file_set.plan(self.selection, self._for_command)
            if not (plan and plan.writes):
                return {}
            writer.commit(plan.writes, plan.record)
        fixed: dict[Path, list[str]] = {}
        for unit in plan.going_in:
            for path in unit.paths:
                if unit.fits[path].state == PENDING:
                    fixed.setdefault(self.file_set.files.get(path, tree.shown / path), []).append(unit.patch.name)
        return fixed

    def _scan_command(self, plan: Plan, readable: dict[str, Path], command: Command) -> None:
        origin, name = next(iter(self.file_set.files.items()))
        file = plan.files.get(origin) if origin in readable else None
        if not (file and file.base):
            return
        if plan.missing_requirements:
            others = ", ".join(plan.missing_requirements)
            log.info(f"note: {name} is checked alone, without {others}; scan their folder too")
        values = {**values_of(file.base, command.launcher, command.flags), "script": posixpath.basename(origin)}
        self.scripts = self._selected(scripts_in(plan, readable, values))
        self._for_command = patches_for(plan, readable, values)
        for script in self._selected(scripts_in(plan, readable)):
            self.unmet.update(finding.patch for finding in script.findings)
        self.unmet -= self._for_command

    def _readable(self, plan: Plan) -> dict[str, Path]:
        """Return the files that can be read and compiled, and note the others as unchecked."""
        readable = dict(self.file_set.files)
        doubtful: set[str] = set()
        for unit in plan.conflicts:
            doubtful.update(unit.paths)
        for path in sorted(doubtful.intersection(readable)):
            try:
                file = plan.files.get(path)
                if file and file.base:
                    file.base.compile()
            except Conflict as conflict:
                self.unchecked.append(Unchecked(readable.pop(path), str(conflict)))
        return readable

    def _selected(self, scripts: list[ScannedScript]) -> list[ScannedScript]:
        parts = self.selection.parts(self.file_set.target)
        for script in scripts:
            script.findings[:] = [each for each in script.findings if (each.patch, script.origin) in parts]
        return scripts
