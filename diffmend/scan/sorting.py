"""Sorts the files of a scan into copies of each target's scripts, and trainers that nothing is known about.

Most files of a project are neither. They are passed over by their words alone, without being parsed, which is what
makes a scan of a large repository fast.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Collection, NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.patchfile import Target
from diffmend.planning import Part, Plan, Selection, identify, resembles, shares_no_keyword
from diffmend.workspace import Record, Tree, read_record, with_its_record

_TRAINING_STEPS = (".backward(", "training_step(", "Trainer(", "value_and_grad(")
_OPTIMIZES = re.compile(r"(?i)optim|\.train\(\)|\.fit\(")
_EVERYTHING = Selection()


class Unchecked(NamedTuple):
    file: Path
    reason: str
    is_trainer: bool = False  # whether the general rules should look at it


class FileSet(NamedTuple):
    """Files that are patched together: one copied script, or those of one checkout."""

    target: Target
    tree: Tree
    files: dict[str, Path]  # by upstream path

    @property
    def key(self) -> object:
        """The same for all sets that are written to one place."""
        return self.target.name, self.tree.root, self.tree.single

    def plan(self, selection: Selection = _EVERYTHING, among: Collection[Part] | None = None) -> Plan | None:
        """Plan the selected fixes of these files, and what they require. Return None if none is selected.

        `among` are the fixes to choose from.
        """
        per_script = {name: self.files for name, patch in self.target.patches.items() if patch.per_script}
        target = self.target.narrowed(per_script)
        parts = set()
        for name, path in selection.parts(target):
            if path in self.files and (among is None or (name, path) in among):
                parts.add((name, path))
        if not parts:
            return None
        return Plan(target, self.tree, selection._replace(within=parts))

    def with_its_modules(self) -> FileSet:
        """A command also meets the faults of the modules that its script imports, but not those of other programs."""
        if self.tree.single:
            return self
        paths: set[str] = set()
        for patch in self.target.patches.values():
            if not patch.per_script:
                paths.update(patch.files)
        modules = {}
        for path in sorted(paths.difference(self.files)):
            with suppress(Conflict):  # a module that cannot be read is reported later
                data = self.tree.read(path)
                if data is None or b"ArgumentParser(" in data:
                    continue
            modules[path] = self.tree.shown / path
        return self._replace(files={**self.files, **modules})


def sort_out(
    files: Sequence[Path], targets: Sequence[Target], original: str | None = None
) -> tuple[list[FileSet], list[Unchecked]]:
    """`original` is the upstream file that the user names with `--as`."""
    sorter = _Sorter(targets, original)
    for file in files:
        sorter.add(file)
    return list(sorter.sets.values()), sorter.unchecked


class _Sorter:
    def __init__(self, targets: Sequence[Target], original: str | None) -> None:
        self.targets = targets
        self.original = original
        self.sets: dict[object, FileSet] = {}
        self.unchecked: list[Unchecked] = []
        self._folders: dict[Path, tuple[Tree, Record]] = {}
        # The files of a target without keywords can only be found at their upstream paths.
        self._endings: dict[str, tuple[str, ...]] = {}
        for target in targets:
            if not target.keywords.tell_its_copies:
                self._endings[target.name] = tuple(f"/{path}" for path in target.paths)

    def add(self, file: Path) -> None:
        path = Path(os.path.realpath(file))
        folder, record = self._opened(path.parent)
        try:
            text = (folder.read(path.name) or b"").decode("latin-1")  # which never fails, and keywords are ASCII
        except Conflict as conflict:
            self.unchecked.append(Unchecked(file, str(conflict)[len(f"{path.name}: ") :]))
            return
        is_trainer = any(word in text for word in _TRAINING_STEPS) and _OPTIMIZES.search(text)
        reason = "it looks like a trainer, but like none that diffmend knows" if is_trainer else ""
        for target in self.targets:
            is_in_place = path.as_posix().endswith(self._endings.get(target.name, ()))
            was_patched = any(entry.target == target.name for entry in record.get(path.name, ()))
            if not (self.original or is_in_place or was_patched or resembles(path.name, text, target)):
                continue
            try:
                tree, origin = _placed(identify(file, self.original, target))
            except (UserError, Conflict) as error:
                if self.original:
                    raise
                if is_trainer or was_patched or isinstance(error, Conflict):
                    reason = str(error)
                continue
            # Such a file lacks every feature that a fault lies in, and would pass for clean.
            if (self.original or was_patched) and shares_no_keyword(text, target, origin):
                reason = f"it has nothing in common with {origin}"
                continue
            file_set = FileSet(target, tree, {})
            self.sets.setdefault(file_set.key, file_set).files[origin] = file
            return
        if reason:
            self.unchecked.append(Unchecked(file, reason, bool(is_trainer)))

    def _opened(self, folder: Path) -> tuple[Tree, Record]:
        if folder not in self._folders:
            tree = Tree(folder)
            self._folders[folder] = tree, {}
            with suppress(UserError, OSError):  # a damaged record is reported with each script that needs it
                self._folders[folder] = tree, read_record(tree)
        return self._folders[folder]


def _placed(tree: Tree) -> tuple[Tree, str]:
    """A script at its upstream path belongs to that checkout, unless it was patched on its own."""
    assert tree.single
    name, origin = tree.single
    checkout = tree.checkout_around()
    if checkout and (name == origin or name not in read_record(with_its_record(tree))):
        return Tree(checkout), origin
    return tree, origin
