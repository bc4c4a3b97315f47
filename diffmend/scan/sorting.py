"""Sorts files into the copies of each target's scripts, and the trainers that nothing is known about."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Collection, NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, resembles
from diffmend.workspace import Record, Tree, read_record, with_its_record

_STEPS = (".backward(", "training_step(", "Trainer(", "value_and_grad(")
_OPTIMIZES = re.compile(r"(?i)optim|\.train\(\)|\.fit\(")


class Unchecked(NamedTuple):
    file: Path
    reason: str


class Group(NamedTuple):
    """Files that are patched together: one copied script, or those of one checkout."""

    target: Target
    tree: Tree
    files: dict[str, Path]  # by upstream path

    def plan(self, skip: Sequence[str] = (), only: Collection[str] | None = None) -> Plan | None:
        """Of the fixes of these files, or `only` some of them, and what they require. None where none is left."""
        patches = self.target.patches.values()
        target = self.target.narrowed({patch.name: self.files for patch in patches if patch.per_script})
        own = [patch.name for patch in patches if not (patch.optional or self.files.keys().isdisjoint(patch.files))]
        names = [name for name in own if name not in skip and (only is None or name in only)]
        skipped = [name for name, patch in target.patches.items() if name in skip and patch.files]
        return Plan(target, self.tree, Selection(names, skipped)) if names else None

    def with_its_modules(self) -> Group:
        """A command also meets the faults of what its script imports, but not those of other programs."""
        shared = {path for patch in self.target.patches.values() if not patch.per_script for path in patch.files}
        modules = {}
        for path in [] if self.tree.only else sorted(shared.difference(self.files)):
            with suppress(Conflict):
                data = self.tree.read(path)
                if data is None or b"ArgumentParser(" in data:
                    continue
            modules[path] = self.tree.shown / path
        return self._replace(files={**self.files, **modules})


def sort_out(
    files: Sequence[Path], targets: Sequence[Target], original: str | None = None
) -> tuple[list[Group], list[Unchecked]]:
    """`original` is the user's word on what the files are copies of."""
    groups: dict[object, Group] = {}
    unchecked = []
    endings = {target.name: tuple(f"/{path}" for path in target.paths) for target in targets}
    folders: dict[Path, tuple[Tree, Record]] = {}
    for file in files:
        path = Path(os.path.realpath(file))
        if path.parent not in folders:
            folders[path.parent] = _opened(path.parent)
        folder, record = folders[path.parent]
        try:
            text = (folder.read(path.name) or b"").decode("latin-1")
        except Conflict as conflict:
            unchecked.append(Unchecked(file, str(conflict)[len(path.name) + 2 :]))
            continue
        is_trainer = any(word in text for word in _STEPS) and _OPTIMIZES.search(text)
        reason = "it looks like a trainer, but like none that diffmend knows" if is_trainer else ""
        for target in targets:
            is_in_place = not target.signs and path.as_posix().endswith(endings[target.name])
            was_patched = any(entry.target == target.name for entry in record.get(path.name, ()))
            if original or is_in_place or was_patched or resembles(path.name, text, target):
                try:
                    tree, origin = _placed(identify(file, original, target))
                except (UserError, Conflict) as error:
                    if original:
                        raise
                    reason = str(error) if is_trainer or was_patched or isinstance(error, Conflict) else reason
                    continue
                if (original or was_patched) and _is_a_stranger(text, target, origin):
                    reason = f"it has nothing in common with {origin}"
                    continue
                groups.setdefault((target.name, tree.root, tree.only), Group(target, tree, {})).files[origin] = file
                break
        else:
            unchecked += [Unchecked(file, reason)] if reason else []
    return list(groups.values()), unchecked


def _opened(folder: Path) -> tuple[Tree, Record]:
    tree = Tree(folder)
    with suppress(UserError, OSError):  # a damaged record is told of with each script that needs it
        return tree, read_record(tree)
    return tree, {}


def _is_a_stranger(text: str, target: Target, origin: str) -> bool:
    """Such a file lacks every feature that a fault lies in, and would pass for clean."""
    signs = [*(sign for sign in target.signs if sign[0] != "!"), *target.marks_of(origin)]
    return bool(target.signs) and not any(word in text for sign in signs for word in sign.split("|"))


def _placed(tree: Tree) -> tuple[Tree, str]:
    """A script at its upstream path belongs to that checkout, unless it was patched on its own."""
    assert tree.only
    name, origin = tree.only
    whole = tree.checkout_around()
    return Tree(whole) if whole and name not in read_record(with_its_record(tree)).keys() - {origin} else tree, origin
