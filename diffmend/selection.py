"""Which patches `--only`, `--skip` and `--with` mean, once `Requires:` is taken into account."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence, Tuple, TypeVar

from diffmend.catalog import Target
from diffmend.errors import UserError, unknown

Part = Tuple[str, str]  # a patch and one of its files
_Node = TypeVar("_Node", str, Part)


class Selection(NamedTuple):
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    extra: Sequence[str] = ()

    def to_apply(self, target: Target, recorded: Collection[str] = ()) -> dict[str, list[str]]:
        """The selected patches and all that they require, each with its files. An optional patch that is in stays selected."""
        only, skip, extra = (_named(target, patterns) for patterns in self)
        default = {name for name, patch in target.patches.items() if not patch.optional or name in recorded}
        if self.only:
            # A topic or a glob does not switch an optional patch on; its own name does.
            default = only & default | {
                name for name in only if {name, f"{target.patches[name].topic}/{name}"} & set(self.only)
            }
        chosen, needs = (default | extra) - skip, part_requirements(target)
        stranded = chosen & {name for name, _ in reach(_parts(needs, skip), _reversed(needs))}
        if stranded:
            names = " ".join(sorted(stranded))
            raise UserError(f"--skip leaves out a fix that others require; keep it, or skip these too: {names}")
        if not chosen:
            raise UserError("the selection holds no patch; `list` shows the names, and --with adds an optional one")
        parts = reach(_parts(needs, chosen), needs)
        files: dict[str, list[str]] = {}
        for name, path in filter(parts.__contains__, needs):
            files.setdefault(name, []).append(path)
        return files

    def to_revert(self, target: Target, recorded: Mapping[str, Collection[str]]) -> set[Part]:
        """The selected patches and all that require them. `recorded` has each file's patches, known or not."""
        present = {(name, path) for path, names in recorded.items() for name in names}
        needs = part_requirements(target, present)
        names = {name for name, _ in present}
        only, skip = (_parts(needs, _named(target, patterns, names)) for patterns in (self.only, self.skip))
        staying = reach(skip & present, needs) | skip
        leaving = reach(only, _reversed(needs)) if self.only else set(needs)
        held = sorted({name for name, _ in (only - skip) & staying})
        if held:
            raise UserError(f"a fix that --skip keeps requires {' '.join(held)}; revert them together")
        return leaving - staying


def part_requirements(target: Target, others: Iterable[Part] = ()) -> dict[Part, list[Part]]:
    """A patch with `Scripts:` is required in the same script alone. Any other goes with all of its files."""
    paths = {name: dict.fromkeys(patch.files) for name, patch in target.patches.items()}
    for name, path in sorted(others):
        paths.setdefault(name, {})[path] = None
    apart = {name for name, patch in target.patches.items() if patch.per_script}
    direct = requirements(target)
    return {
        (name, path): [
            (other, each)
            for other in (name, *direct.get(name, ()))
            for each in ([path] if other in apart else paths[other])
            if each in paths[other]
        ]
        for name in paths
        for path in paths[name]
    }


def _parts(parts: Iterable[Part], names: Collection[str]) -> set[Part]:
    return {part for part in parts if part[0] in names}


def requirements(target: Target) -> dict[str, list[str]]:
    return {name: [line.text for line in patch.requires] for name, patch in target.patches.items()}


def reach(start: Iterable[_Node], edges: Mapping[_Node, Iterable[_Node]]) -> set[_Node]:
    reached, waiting = set(), list(start)
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting.extend(edges.get(name, ()))
    return reached


def _reversed(edges: Mapping[Part, Iterable[Part]]) -> dict[Part, list[Part]]:
    back: dict[Part, list[Part]] = {}
    for name, others in edges.items():
        for other in others:
            back.setdefault(other, []).append(name)
    return back


def _named(target: Target, patterns: Sequence[str], others: Collection[str] = ()) -> set[str]:
    spellings = {name: [name] for name in others}
    spellings.update((name, [name, patch.topic, f"{patch.topic}/{name}"]) for name, patch in target.patches.items())
    names = set()
    for pattern in patterns:
        found = {
            name for name, words in spellings.items() if any(fnmatchcase(word, pattern.rstrip("/")) for word in words)
        }
        if not found:
            raise UserError(
                unknown("patch or topic", pattern, {word for words in spellings.values() for word in words[:2]})
            )
        names |= found
    return names
