"""Applies the fixes that a scan calls for. Scans that share a checkout are mended together, in one write."""

from __future__ import annotations

from pathlib import Path

from diffmend.matching import PENDING
from diffmend.planning import Part, Plan, Selection
from diffmend.scan.sorting import FileSet
from diffmend.workspace import writing


class Mending:
    """The fixes that are wanted in one tree."""

    def __init__(self, file_set: FileSet, selection: Selection) -> None:
        self.file_set = file_set._replace(files={})
        self.selection = selection
        self.parts: set[Part] = set()

    def add(self, file_set: FileSet, parts: set[Part] | None = None) -> None:
        """Without `parts`, every selected fix of these files is wanted."""
        self.file_set.files.update(file_set.files)
        if parts is None:
            parts = {(name, path) for name, path in self.selection.parts(file_set.target) if path in file_set.files}
        self.parts |= parts

    def plan(self) -> Plan | None:
        return self.file_set.plan(self.selection, self.parts)

    def fix(self) -> dict[Path, list[str]]:
        """Apply the fixes that fit. Return the patches that went into each file, scanned or only required."""
        tree = self.file_set.tree
        with writing(tree) as writer:
            plan = self.plan()
            if not (plan and plan.writes):
                return {}
            writer.commit(plan.writes, plan.record)
        fixed: dict[Path, list[str]] = {}
        for unit in plan.going_in:
            for path in unit.paths:
                if unit.fits[path].state == PENDING:
                    fixed.setdefault(self.file_set.files.get(path, tree.shown / path), []).append(unit.patch.name)
        return fixed
