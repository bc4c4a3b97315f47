"""Sorts files into the copies of each target's scripts, and the trainers that nothing is known about."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, resembles
from diffmend.workspace import Tree, read_record, with_its_record

_STEPS = (".backward(", "training_step(", "Trainer(")
_OPTIMIZES = re.compile(r"(?i)optim|\.train\(\)|\.fit\(")


class Unchecked(NamedTuple):
    file: Path
    reason: str


class Group(NamedTuple):
    """Files that are patched together: one copied script, or those of one checkout."""

    target: Target
    tree: Tree
    files: dict[str, Path]  # by upstream path

    def plan(self, skip: Sequence[str]) -> Plan | None:
        """Of the fixes of these files, and what they require. None where all are skipped."""
        patches = self.target.patches.values()
        target = self.target.narrowed({patch.name: self.files for patch in patches if patch.per_script})
        own = [patch.name for patch in patches if not (patch.optional or self.files.keys().isdisjoint(patch.files))]
        names = [name for name in own if name not in skip]
        return Plan(target, self.tree, Selection(only=names)) if names else None


def sort_out(
    files: Sequence[Path], targets: Sequence[Target], original: str | None = None
) -> tuple[list[Group], list[Unchecked]]:
    """`original` is the user's word on what the files are copies of."""
    groups: dict[object, Group] = {}
    unchecked = []
    endings = {target.name: tuple(f"/{path}" for path in target.paths) for target in targets}
    for file in files:
        path = Path(os.path.realpath(file))
        try:
            text = (Tree(path.parent).read(path.name) or b"").decode("latin-1")
        except Conflict as conflict:
            unchecked.append(Unchecked(file, str(conflict).partition(": ")[2]))
            continue
        is_trainer = any(word in text for word in _STEPS) and _OPTIMIZES.search(text)
        reason = "it looks like a trainer, but like none that diffmend knows" if is_trainer else ""
        for target in targets:
            is_in_place = not target.signs and path.as_posix().endswith(endings[target.name])
            if original or is_in_place or resembles(text, target):
                try:
                    tree, origin = _placed(identify(file, original, target))
                except (UserError, Conflict) as error:
                    if original:
                        raise
                    reason = str(error) if is_trainer else ""
                    continue
                groups.setdefault((target.name, tree.root, tree.only), Group(target, tree, {})).files[origin] = file
                break
        else:
            unchecked += [Unchecked(file, reason)] if reason else []
    return list(groups.values()), unchecked


def _placed(tree: Tree) -> tuple[Tree, str]:
    """A script at its upstream path belongs to that checkout, unless it was patched on its own."""
    assert tree.only
    name, origin = tree.only
    whole = tree.checkout_around()
    return Tree(whole) if whole and name not in read_record(with_its_record(tree)).keys() - {origin} else tree, origin
