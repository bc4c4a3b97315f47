"""Recognises a copy of one of upstream's scripts, whatever it is called and however it was edited.

The target's keywords do most of the work. Some words show that a file belongs to the target at all, and each script has
words that tell it from its siblings, such as the name of its pipeline. A file is taken for the script whose words it has
most fully. Its own name counts only where its words do not say more. Where several scripts remain, the one with the most
patches that fit wins. If that leaves a tie, the user is asked, because the wrong script means the wrong fixes.
A file that has the words of no script is left to `kinship.py`.
"""

from __future__ import annotations

import os
import posixpath
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Collection, Iterable, Iterator, Sequence

from diffmend.errors import Conflict, UserError, unknown
from diffmend.matching import APPLIED, CONFLICT, PENDING, fit
from diffmend.patchfile import FilePatch, Target
from diffmend.planning.kinship import next_of_kin
from diffmend.planning.plan import Plan
from diffmend.syntax.source import Source, decode
from diffmend.workspace import SingleFile, Tree, has_trace_of, read_record

_MOST_ENTRIES = 1000  # that are read of one folder, which may hold a data set


def identify(file: Path, upstream_path: str | None, target: Target) -> Tree:
    """Return the tree for `--file`. `upstream_path` is what the user says with `--as`, or the end of such a path."""
    if file.is_dir():
        raise UserError(f"--file {file} is a folder; use --checkout")
    if not file.is_file():
        raise UserError(f"--file {file} is not there; check the path")
    if file.is_symlink():
        file = Path(os.path.realpath(file))
    if upstream_path:
        upstream_path = Path(upstream_path).as_posix()
        found = target.paths_ending_in(upstream_path)
        if not found:
            raise UserError(unknown(f"file of {target.name}", upstream_path, target.paths))
    else:
        found = _originals_of(Tree(file.parent), file.name, target)
    if len(found) != 1:
        choices = ", ".join((found or target.paths)[:8])
        raise UserError(
            f"cannot tell which file of {target.name} {file} is a copy of; name it with --as, such as: {choices}"
        )
    return Tree(file.parent, SingleFile(file.name, found[0]))


def resembles(name: str, text: str, target: Target) -> bool:
    """Whether `identify` is worth the time of parsing this file. A target without keywords has only its paths to go by."""
    if not target.keywords.tell_its_copies or not _belongs_to(text, target):
        return False
    words = _ScriptWords(Source(name, text), target, target.paths)
    if words.closest() or any(words.has_most_of(path) for path in _namesakes(name, target)):
        return True
    with suppress(Conflict):
        return bool(next_of_kin(Source(name, text), target))
    return False


def shares_no_keyword(text: str, target: Target, upstream_path: str) -> bool:
    """Whether a file that is said to be a copy of this script has nothing of it."""
    keywords = target.keywords
    if not keywords.tell_its_copies:
        return False
    return not any(_has(text, word) for word in (*keywords.of_target, *keywords.of_script(upstream_path)))


def likeliest(file: Path, target: Target, paths: Sequence[str]) -> str:
    """Return the path that the file resembles most, however little. That is enough to run it, but not to patch it."""
    words = _ScriptWords(_read(Tree(file.parent), file.name), target, paths)
    return min(paths, key=lambda path: (*words.rank(path), not path.endswith(f"/{file.name}")))


def unpatched_copies(plan: Plan, names: list[str] | None = None) -> Iterator[tuple[str, str]]:
    """Yield each script of the checkout that lacks the fixes of some upstream path, with that path.

    Without `names`, it looks for such scripts in the likely folders.
    """
    if plan.tree.single:
        return
    parts: dict[str, list[FilePatch]] = {}
    for unit in plan.units:
        for path in unit.paths:
            parts.setdefault(path, []).append(unit.patch.files[path])
    if names is None:
        names = _scripts_near(plan.tree, parts)
    upstream_paths = plan.target.paths
    for name in sorted(set(names).difference(upstream_paths)):
        with suppress(Conflict):
            source = _read(plan.tree, name)
            if not _belongs_to(source.text, plan.target):
                continue
            paths = [path for path in _ScriptWords(source, plan.target, upstream_paths).closest() if path in parts]
            # Where several scripts get the same fixes, the one in the copy's folder is the likeliest original.
            paths.sort(key=lambda path: posixpath.dirname(path) != posixpath.dirname(name))
            for path in paths:
                if any(part.hunks and fit(part, source).state == PENDING for part in parts[path]):
                    yield name, path
                    break


class _ScriptWords:
    """The keywords of some upstream scripts, and which of them one file has."""

    def __init__(self, source: Source, target: Target, paths: Iterable[str]) -> None:
        self.of = {path: target.keywords.of_script(path) for path in paths}
        self._counts: Counter[str] = Counter()  # of the scripts that have each word
        for words in self.of.values():
            self._counts.update(words)
        self.found = {word for word in self._counts if _has(source.code, word)}

    def has_all_of(self, path: str) -> bool:
        return self.of[path] <= self.found

    def has_most_of(self, path: str) -> bool:
        return len(self.of[path] & self.found) > len(self.of[path]) / 2

    def rank(self, path: str) -> tuple[int, int]:
        """Sort first the script of which the file has the most words, and among equals the one with the fewest."""
        return -len(self.of[path] & self.found), len(self.of[path])

    def closest(self) -> list[str]:
        """Return the scripts whose words the file has, except those whose words are only a part of another one's."""
        complete = [path for path in self.of if self.has_all_of(path)]
        if complete:
            return [path for path in complete if not self._is_outdone(path, complete)]
        # A copy may have lost a word that its script shares with the siblings.
        return [path for path in self.of if self.has_most_of(path) and self._has_own_word_of(path)]

    def rivals_of(self, path: str) -> list[str]:
        """Return the scripts that explain several words of the file which this one does not. One may stand anywhere."""
        unexplained = self.found - self.of[path]
        return sorted((other for other in self.of if len(self.of[other] & unexplained) > 1), key=self.rank)

    def _is_outdone(self, path: str, others: list[str]) -> bool:
        return any(self.of[path] < self.of[other] for other in others)

    def _has_own_word_of(self, path: str) -> bool:
        return any(self._counts[word] == 1 for word in self.of[path] & self.found)


def _has(text: str, keyword: str) -> bool:
    return any(choice in text for choice in keyword.split("|"))


def _belongs_to(text: str, target: Target) -> bool:
    if not all(_has(text, word) for word in target.keywords.of_target):
        return False
    return not any(_has(text, word) for word in target.keywords.of_other_code)


def _namesakes(name: str, target: Target) -> list[str]:
    return [path for path in target.paths if posixpath.basename(path) == name]


def _originals_of(tree: Tree, name: str, target: Target) -> list[str]:
    """The record knows best, unless another script has been saved over the one that was patched."""
    source = _read(tree, name)
    entries = [entry for entry in read_record(tree).get(name, []) if entry.target == target.name]
    for entry in entries:
        if has_trace_of(entry, source.text, target.known):
            return [entry.upstream_path]
    return _recognised(source, target) or [entry.upstream_path for entry in entries[:1]]


def _recognised(source: Source, target: Target) -> list[str]:
    """Return the likeliest originals. Only if there is exactly one is the file recognised."""
    namesakes = _namesakes(source.path, target)
    if namesakes and not source.path.endswith(".py"):
        return namesakes
    words = _ScriptWords(source, target, [path for path in target.paths if path.endswith(".py")])
    closest = words.closest() if _belongs_to(source.text, target) else []
    if not closest and not any(map(words.has_most_of, namesakes)) and _belongs_to(source.text, target):
        kin = next_of_kin(source, target)
        if kin:
            return kin
    # A script that has no word beyond those of a namesake says nothing against the file's name.
    others = closest
    for namesake in namesakes:
        others = [path for path in others if not words.of[path] <= words.of[namesake]]
    if namesakes and (not others or set(namesakes) & set(closest)):
        found = namesakes
    else:
        # Some fixes fit any trainer, so a namesake that lacks a word gives way to a script that has all of its own.
        likely = [path for path in namesakes if words.has_all_of(path) or not words.has_all_of(others[0])]
        best = _best_fitting(source, [*likely, *others], target)
        found = [path for path in others if path in best] or best or namesakes
    rivals = words.rivals_of(found[0]) if len(found) == 1 else []
    if rivals or len(found) > 1:  # a tie, or a copy that trains two models: it is the script whose statements it has
        kin = next_of_kin(source, target)
        return kin if kin and kin[0] in found + rivals else found + rivals
    return found


def _best_fitting(source: Source, candidates: list[str], target: Target) -> list[str]:
    """Return those with the most patches that fit the file. Scripts that get the very same patches count as one."""
    source.tree  # noqa: B018 (a file that does not parse should say so)
    if len(candidates) == 1:  # one patch that is no conflict settles it, and matching them all is slow
        parts = [patch.files[candidates[0]] for patch in target.patches.values() if candidates[0] in patch.files]
        return candidates if any(fit(part, source).state != CONFLICT for part in parts if part.hunks) else []
    scores = {}
    tried = []
    for path in candidates:
        patches = [patch for patch in target.patches.values() if path in patch.files]
        names = [patch.name for patch in patches]
        if names in tried and all(patch.per_script for patch in patches):
            continue
        tried.append(names)
        states = Counter(fit(patch.files[path], source).state for patch in patches if patch.files[path].hunks)
        if states.keys() - {CONFLICT}:
            # That a patch is not needed does not count: it is true of any file without its feature.
            scores[path] = states[PENDING] + states[APPLIED], -states[CONFLICT]
    return [path for path, score in scores.items() if score == max(scores.values())]


def _read(tree: Tree, name: str) -> Source:
    text, _ = decode(name, tree.read(name) or b"")
    return Source(name, text)


def _scripts_near(tree: Tree, upstream_paths: Collection[str]) -> list[str]:
    """Return the Python files beside the originals, in the top folder, and one level below it."""
    folders = {"", *map(posixpath.dirname, upstream_paths)}
    folders.update(entry.name for entry in _entries(tree.root) if entry.is_dir(follow_symlinks=False))
    names = []
    for folder in folders:
        for entry in _entries(tree.root / folder):
            if entry.name.endswith(".py"):
                names.append(posixpath.join(folder, entry.name))
    return names


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as found:
        return [entry for entry in islice(found, _MOST_ENTRIES) if not entry.name.startswith(".")]
    return []
