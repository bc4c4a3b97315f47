"""Recognises copies of upstream's scripts under other names, by their marks and the patches that fit them."""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Iterator, Sequence

from diffmend.errors import Conflict, UserError, unknown
from diffmend.matching import APPLIED, CONFLICT, PENDING, fit
from diffmend.patchfile import FilePatch, Target
from diffmend.planning.plan import Plan
from diffmend.syntax.source import Source, decode
from diffmend.workspace import Tree, is_in, read_record

_MOST_ENTRIES = 1000  # of one folder, which may hold a data set


def identify(file: Path, upstream_path: str | None, target: Target) -> Tree:
    """The tree for `--file`."""
    if not file.is_file():
        raise UserError(
            f"--file {file} is {'a folder; use --checkout' if file.is_dir() else 'not there; check the path'}"
        )
    file = Path(os.path.realpath(file)) if file.is_symlink() else file
    tree = Tree(file.parent)
    if upstream_path:
        upstream_path = Path(upstream_path).as_posix()
        found = [path for path in target.paths if f"/{path}".endswith(f"/{upstream_path}")]
        if not found:
            raise UserError(unknown(f"file of {target.name}", upstream_path, target.paths))
    else:
        source = _read(tree, file.name)
        entries = [entry for entry in read_record(tree).get(file.name, []) if entry.target == target.name]
        # Another script may have been saved over the one that was patched.
        found = [entry.upstream_path for entry in entries if is_in(entry, source.text, target.known)][:1]
        found = found or _recognised(source, target) or [entry.upstream_path for entry in entries[:1]]
    if len(found) != 1:
        choices = ", ".join((found or target.paths)[:8])
        raise UserError(
            f"cannot tell which file of {target.name} {file} is a copy of; name it with --as, such as: {choices}"
        )
    tree.only = (file.name, found[0])
    return tree


def resembles(name: str, text: str, target: Target) -> bool:
    """Whether `identify` is worth its parsing. A target without signs has only its paths to go by."""
    if not target.signs or not _has_signs(text, target):
        return False
    marks, source = {path: target.marks_of(path) for path in target.paths}, Source(name, text)
    named = [words for path, words in marks.items() if path.rpartition("/")[2] == name]
    return bool(_closest(marks, source)) or any(2 * len(own & _marks_in(marks, source)) > len(own) for own in named)


def _has_signs(text: str, target: Target) -> bool:
    return all(any(word in text for word in sign.lstrip("!").split("|")) != (sign[0] == "!") for sign in target.signs)


def likeliest(file: Path, target: Target, paths: Sequence[str]) -> str:
    """Of these upstream paths, the one that the file resembles most, however little. Enough to run it, not to patch it."""
    source = _read(Tree(file.parent), file.name)
    marks = {path: target.marks_of(path) for path in paths}
    found = _marks_in(marks, source)
    return min(
        paths, key=lambda path: (-len(marks[path] & found), len(marks[path]), not path.endswith(f"/{file.name}"))
    )


def unpatched_copies(plan: Plan, names: list[str] | None = None) -> Iterator[tuple[str, str]]:
    """Pairs of a script and the upstream path whose fixes it lacks. Without `names`, it looks for such scripts."""
    tree, target = plan.files.tree, plan.target
    if tree.only:
        return
    parts: dict[str, list[FilePatch]] = {}
    for unit in plan.units:
        for path in unit.paths:
            parts.setdefault(path, []).append(unit.patch.files[path])
    marks = {path: target.marks_of(path) for path in target.paths}
    for name in sorted(set(_scripts(tree, parts) if names is None else names).difference(target.paths)):
        with suppress(Conflict):
            source = _read(tree, name)
            paths = [path for path in _closest(marks, source) if path in parts and _has_signs(source.text, target)]
            # Where several scripts get the same fixes, the one in the copy's folder is the likeliest original.
            paths.sort(key=lambda path: posixpath.dirname(path) != posixpath.dirname(name))
            for path in paths:
                if _lacks(parts[path], source):
                    yield name, path
                    break


def _marks_in(marks: dict[str, set[str]], source: Source) -> set[str]:
    return {mark for mark in set().union(*marks.values()) if any(word in source.code for word in mark.split("|"))}


def _closest(marks: dict[str, set[str]], source: Source) -> list[str]:
    """The paths whose marks the text has, except those whose marks are only a part of another one's."""
    found = _marks_in(marks, source)
    possible = {path: words for path, words in marks.items() if words <= found}
    if not possible:  # a copy may have lost a mark that it shares with its siblings
        counts = Counter(word for words in marks.values() for word in words)
        most = [path for path, words in marks.items() if 2 * len(words & found) > len(words)]
        return [path for path in most if any(counts[word] == 1 for word in marks[path] & found)]
    return [path for path, words in possible.items() if not any(words < other for other in possible.values())]


def _lacks(parts: list[FilePatch], source: Source) -> bool:
    return any(part.hunks and fit(part, source).state == PENDING for part in parts)


def _recognised(source: Source, target: Target) -> list[str]:
    """The likeliest originals. The file's name counts where its content does not say more."""
    marks = {path: target.marks_of(path) for path in target.paths if path.endswith(".py")}
    named = [path for path in target.paths if path.rpartition("/")[2] == source.path]
    closest = _closest(marks, source) if _has_signs(source.text, target) else []
    others = [path for path in closest if not any(marks[path] <= marks.get(own, marks[path]) for own in named)]
    if named and (not others or set(named) & set(closest)):
        found = named
    else:
        # Some fixes fit any trainer, so a namesake that lacks a mark gives way to a script that has all of its own.
        present = _marks_in(marks, source)
        likely = [path for path in named if marks.get(path, present) <= present or not marks[others[0]] <= present]
        found = _best(source, [*likely, *others], target)
        found = [path for path in others if path in found] or found or named
    return found + (_rivals(source, found[0], marks) if len(found) == 1 and found[0] in marks else [])


def _best(source: Source, candidates: list[str], target: Target) -> list[str]:
    """Those with the most patches that fit the file. Those that get the very same patches count as one."""
    source.tree  # noqa: B018 (a file that does not parse should say so)
    paths: dict[tuple[str, ...], str] = {}
    for path in candidates:
        patches = [patch for patch in target.patches.values() if path in patch.files]
        key = tuple(patch.name for patch in patches) + (() if all(patch.per_script for patch in patches) else (path,))
        paths.setdefault(key, path)
    scores = {}
    for path in paths.values():
        parts = (patch.files[path] for patch in target.patches.values() if path in patch.files)
        states = Counter(fit(part, source).state for part in parts if part.hunks)
        if states.keys() - {CONFLICT}:  # that a patch is not needed is true of any file without its feature
            scores[path] = states[PENDING] + states[APPLIED], -states[CONFLICT]
    return [path for path, score in scores.items() if score == max(scores.values())]


def _rivals(source: Source, path: str, marks: dict[str, set[str]]) -> list[str]:
    """Scripts that explain several marks of the file which `path` does not. One word may stand anywhere."""
    found = _marks_in(marks, source)
    rivals = [other for other, words in marks.items() if len((words & found) - marks[path]) > 1]
    return sorted(rivals, key=lambda other: (-len(marks[other] & found), len(marks[other])))


def _read(tree: Tree, name: str) -> Source:
    return Source(name, decode(name, tree.read(name) or b"")[0])


def _scripts(tree: Tree, parts: dict[str, list[FilePatch]]) -> list[str]:
    """Those beside the originals, in the top folder, and one level below it."""

    def entries(folder: str) -> list[os.DirEntry[str]]:
        with suppress(OSError), os.scandir(tree.root / folder) as found:
            return [entry for entry in islice(found, _MOST_ENTRIES) if not entry.name.startswith(".")]
        return []

    folders = {"", *(path.rpartition("/")[0] for path in parts)}
    folders.update(entry.name for entry in entries("") if entry.is_dir(follow_symlinks=False))
    return sorted(
        f"{folder}/{entry.name}".lstrip("/")
        for folder in folders
        for entry in entries(folder)
        if entry.name.endswith(".py")
    )
