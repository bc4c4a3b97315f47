"""Which patches `--only`, `--skip` and `--with` mean, once `Requires:` is taken into account."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence, Tuple, TypeVar

from diffmend.errors import UserError, unknown
from diffmend.patchfile import Target

Part = Tuple[str, str]  # a patch and one of its files
_Node = TypeVar("_Node", str, Part)


class Selection(NamedTuple):
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    extra: Sequence[str] = ()

    def to_apply(
        self, target: Target, recorded: Collection[str] = (), heirs: Iterable[tuple[Part, Part]] = ()
    ) -> dict[str, list[str]]:
        """The selected patches and all that they require, each with its files. An optional patch that is in stays selected.

        `heirs` pairs a recorded part with one that has taken over some of its code, and so goes with its upgrade.
        """
        needs = part_requirements(target)
        only, skip, extra = (_named(target, patterns, needs) for patterns in self)
        default = {part for part in needs if not target.patches[part[0]].optional or part[0] in recorded}
        if self.only:
            # A topic or a glob does not switch an optional patch on; its own name does.
            named = {part for part in only if set(_names(target, part)) & set(self.only)}
            default = only & default | named | _named(target, ["guards"] * ("guards" in self.only), needs)
        chosen = (default | extra) - skip
        # The name of a joined patch once left out less. What only that name skips stays where it is required.
        joined = skip - _named(target, self.skip, needs, formerly=True)
        stranded = chosen & reach(skip - joined, _reversed(needs))
        if stranded:
            names = " ".join(sorted({_names(target, part)[0] for part in stranded}))
            raise UserError(f"--skip leaves out a fix that others require; keep it, or skip these too: {names}")
        if not chosen:
            raise UserError("the selection holds no patch; `list` shows the names, and --with adds an optional one")
        parts = reach(chosen, needs)
        parts |= reach((heir for part, heir in heirs if part in parts and heir not in skip), needs)
        files: dict[str, list[str]] = {}
        for name, path in filter(parts.__contains__, needs):
            files.setdefault(name, []).append(path)
        return files

    def to_revert(self, target: Target, recorded: Mapping[str, Collection[str]]) -> set[Part]:
        """The selected patches and all that require them. `recorded` has each file's patches, known or not."""
        present = {(name, path) for path, names in recorded.items() for name in names}
        needs = part_requirements(target, present)
        only, skip = (_named(target, patterns, needs) for patterns in (self.only, self.skip))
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
    return {
        (name, path): [
            (other, each)
            for other in (name, *target.required(name, path))
            for each in ([path] if other in apart else paths[other])
            if each in paths[other]
        ]
        for name in paths
        for path in paths[name]
    }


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


def _names(target: Target, part: Part) -> list[str]:
    """Its name without and with its topic: first as it was before the patch was joined with another, then as it is."""
    patch = target.patches.get(part[0])
    former = [line.text for line in patch.formerly if line.covers(part[1])] if patch else []
    return [
        word
        for name in (*former, f"{patch.topic}/{patch.name}" if patch else part[0])
        for word in (name.rpartition("/")[2], name)
    ]


def _named(target: Target, patterns: Sequence[str], parts: Iterable[Part], formerly: bool = False) -> set[Part]:
    """A part stays in the topic that it had. With `formerly`, it also goes by its first name alone."""
    spellings = {part: _names(target, part)[: 2 if formerly else None] for part in parts} if patterns else {}
    for (name, _), words in spellings.items():
        is_guard = name in target.patches and target.patches[name].severity == "guard"
        words += [words[1].partition("/")[0], *["guards"] * is_guard]
    named = set()
    for pattern in patterns:
        found = {
            part for part, words in spellings.items() if any(fnmatchcase(word, pattern.rstrip("/")) for word in words)
        }
        if not found and not formerly and pattern != "guards":
            known = {word for words in spellings.values() for word in words if "/" not in word}
            raise UserError(unknown("patch or topic", pattern, known))
        named |= found
    return named
