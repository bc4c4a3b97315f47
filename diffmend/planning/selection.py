"""Works out which fixes `--only`, `--skip` and `--with` mean, and adds those that they require.

A selection is made of *parts*. A part is one patch in one of its files, because a word may name a group of scripts, and
so mean a patch in some scripts but not in others. Every command that takes these options uses this module.
"""

from __future__ import annotations

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence, Tuple, TypeVar

from diffmend.errors import UserError, unknown
from diffmend.patchfile import Target
from diffmend.rules import RULES

Part = Tuple[str, str]  # the name of a patch, and an upstream path
_Node = TypeVar("_Node")
_GUARDS = "guards"


class Selection(NamedTuple):
    """Each word is the name of a patch, a topic or a group of scripts, a glob of patches and topics, or `guards`."""

    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    extra: Sequence[str] = ()  # of `--with`
    within: Collection[Part] | None = None  # where given, no other part is selected, except as a requirement

    @property
    def words(self) -> list[str]:
        return [*self.only, *self.skip, *self.extra]

    def check(self, targets: Sequence[Target], recorded: Collection[str] = ()) -> None:
        """Refuse a word that means nothing in any of these targets, nor a patch that a record has."""
        names = {_GUARDS, *recorded, *RULES}
        groups: set[str] = set()
        former_names = {}
        for target in targets:
            groups.update(target.groups)
            former_names.update({former: name for (former, _), name in target.renamed.items()})
            for name in target.patches:
                names.update(_spellings(target, name))
            if self.words:
                names.update(target.history.by_name)
        for word in self.words:
            if word.rstrip("/") in groups or _matching(names, word):
                continue
            if word in former_names:
                raise UserError(f"the patch '{word}' is now called '{former_names[word]}'; use that name")
            plain_names = {name for name in names | groups if "/" not in name}
            raise UserError(unknown("patch, topic or group", word, plain_names))

    def known_to(self, targets: Sequence[Target], recorded: Collection[str] = ()) -> Selection:
        """Return this selection without the words that `check` would refuse."""
        known = set()
        for word in self.words:
            with suppress(UserError):
                Selection(only=[word]).check(targets, recorded)
                known.add(word)
        only, skip, extra = ([word for word in words if word in known] for words in (self.only, self.skip, self.extra))
        return Selection(only, skip, extra, self.within)

    def parts(self, target: Target, recorded: Collection[str] = ()) -> set[Part]:
        """Return the selected parts, without what they require. An optional patch stays selected once it is recorded."""
        everything = _parts_of(target)
        candidates = _meant(target, self.only, everything) if self.only else everything
        chosen = set()
        for name, path in candidates:
            patch = target.patches[name]
            # A topic, a group or a glob does not switch an optional patch on. Its own name does, and so does `guards`.
            is_asked_for = name in self.only or f"{patch.topic}/{name}" in self.only
            if not patch.optional or name in recorded or is_asked_for or (patch.is_guard and _GUARDS in self.only):
                chosen.add((name, path))
        chosen |= _meant(target, self.extra, everything)
        chosen -= _meant(target, self.skip, everything)
        return chosen if self.within is None else chosen.intersection(self.within)

    def faults_of_history(self, target: Target) -> set[Part]:
        """Return the selected faults among those that upstream has mended itself. Only `scan` has a use for them."""
        everything: set[Part] = set()
        for fix in target.history.rows:
            everything.update((fix.name, path) for path in fix.paths)
        chosen = _meant(target, self.only, everything) if self.only else everything
        return chosen - _meant(target, self.skip, everything)

    def among(self, names: Collection[str]) -> set[str]:
        """Return the selected ones of some faults that belong to no target."""
        chosen = {name for word in self.only for name in _matching(names, word)} if self.only else set(names)
        return chosen.difference(*(_matching(names, word) for word in self.skip))

    def to_apply(
        self, target: Target, recorded: Collection[str] = (), split_off: Iterable[tuple[Part, Part]] = ()
    ) -> dict[str, list[str]]:
        """Return the selected patches and all that they require, each with its files.

        `split_off` pairs a recorded part with a newer one that has taken over some of its code. When the first is
        upgraded, the second comes along, so that the checkout loses nothing.
        """
        requirements = requirements_of(target)
        chosen = self.parts(target, recorded)
        skipped = _meant(target, self.skip, requirements)
        blocked = chosen & reach(skipped, _reversed(requirements))
        if blocked:
            names = " ".join(sorted(names_of(blocked)))
            raise UserError(f"--skip leaves out a fix that others require; keep it, or skip these too: {names}")
        if not chosen:
            raise UserError("the selection holds no patch; `list` shows the names, and --with adds an optional one")
        parts = reach(chosen, requirements)
        successors = [newer for older, newer in split_off if older in parts and newer not in skipped]
        parts |= reach(successors, requirements)
        files: dict[str, list[str]] = {}
        for name, path in requirements:  # which has them in the target's order
            if (name, path) in parts:
                files.setdefault(name, []).append(path)
        return files

    def to_revert(self, target: Target, recorded: Mapping[str, Collection[str]]) -> set[Part]:
        """Return the selected parts and all that require them. `recorded` has the patches of each upstream path."""
        present = parts_in(recorded)
        self.check([target], names_of(present))
        requirements = requirements_of(target, present)
        named = _meant(target, [*self.only, *self.extra], requirements)
        skipped = _meant(target, self.skip, requirements)
        staying = skipped | reach(skipped & present, requirements)
        held = (named - skipped) & staying
        if held:
            raise UserError(
                f"a fix that --skip keeps requires {' '.join(sorted(names_of(held)))}; revert them together"
            )
        leaving = reach(named, _reversed(requirements)) if self.only else set(requirements)
        return leaving - staying


def names_of(parts: Iterable[Part]) -> set[str]:
    return {name for name, _ in parts}


def parts_in(recorded: Mapping[str, Collection[str]]) -> set[Part]:
    parts: set[Part] = set()
    for path, names in recorded.items():
        parts.update((name, path) for name in names)
    return parts


def requirements_of(target: Target, recorded: Iterable[Part] = ()) -> dict[Part, list[Part]]:
    """Map each part to those that it cannot go without. A record may hold parts that the target does not have.

    A patch with `Scripts:` is required in the same script alone. Any other patch is required with all of its files,
    also by its own parts.
    """
    files: dict[str, dict[str, None]] = {}  # each is a set that keeps its order
    for name, path in [*_parts_of(target), *sorted(recorded)]:
        files.setdefault(name, {})[path] = None
    per_script = {name for name, patch in target.patches.items() if patch.per_script}
    requirements: dict[Part, list[Part]] = {}
    for name, paths in files.items():
        for path in paths:
            required = requirements[name, path] = []
            for other in (name, *target.required(name, path)):
                other_files = files.get(other, {})
                if other not in per_script:
                    required += [(other, each) for each in other_files]
                elif path in other_files:
                    required.append((other, path))
    return requirements


def reach(start: Iterable[_Node], edges: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    """Return the nodes of `start`, and all to which the edges lead from them."""
    reached, waiting = set(), list(start)
    while waiting:
        node = waiting.pop()
        if node not in reached:
            reached.add(node)
            waiting.extend(edges.get(node, ()))
    return reached


def _reversed(edges: Mapping[Part, Iterable[Part]]) -> dict[Part, list[Part]]:
    back: dict[Part, list[Part]] = {}
    for part, others in edges.items():
        for other in others:
            back.setdefault(other, []).append(part)
    return back


def _parts_of(target: Target) -> list[Part]:
    parts = []
    for name, patch in target.patches.items():
        parts += [(name, path) for path in patch.files]
    return parts


def _spellings(target: Target, name: str) -> list[str]:
    """Return the words that mean a patch in all of its files."""
    patch = target.patches.get(name)
    if not patch:
        return [name]
    spellings = [name, patch.topic, f"{patch.topic}/{name}"]
    if patch.is_guard:
        spellings.append(_GUARDS)
    return spellings


def _matching(spellings: Collection[str], word: str) -> list[str]:
    word = word.rstrip("/")  # a shell completes a topic's folder with a slash
    if word in spellings:
        return [word]
    return [spelling for spelling in spellings if fnmatchcase(spelling, word)]


def _meant(target: Target, words: Sequence[str], parts: Collection[Part]) -> set[Part]:
    """Return those of the parts that any of the words means."""
    if not words:
        return set()
    patches_by_spelling: dict[str, list[str]] = {}
    for name in names_of(parts):
        for spelling in _spellings(target, name):
            patches_by_spelling.setdefault(spelling, []).append(name)
    names: set[str] = set()
    paths: set[str] = set()
    for word in words:
        paths.update(target.groups.get(word.rstrip("/"), ()))
        for spelling in _matching(patches_by_spelling, word):
            names.update(patches_by_spelling[spelling])
    return {(name, path) for name, path in parts if name in names or path in paths}
