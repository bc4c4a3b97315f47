"""Which patches `--only`, `--skip` and `--with` mean, once `Requires:` is taken into account."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Collection, Iterable, Mapping, NamedTuple, Sequence

from diffmend.catalog import Target
from diffmend.errors import UserError, unknown


class Selection(NamedTuple):
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    extra: Sequence[str] = ()

    def to_apply(self, target: Target, recorded: Collection[str] = ()) -> list[str]:
        """The selected patches and all that they require. An optional patch that is in stays selected."""
        only, skip, extra = (_named(target, patterns) for patterns in self)
        default = {name for name, patch in target.patches.items() if not patch.optional or name in recorded}
        if self.only:
            # A topic or a glob does not switch an optional patch on; its own name does.
            default = only & default | {
                name for name in only if {name, f"{target.patches[name].topic}/{name}"} & set(self.only)
            }
        chosen = (default | extra) - skip
        stranded = chosen & reach(skip, _reversed(requirements(target)))
        if stranded:
            names = " ".join(sorted(stranded))
            raise UserError(f"--skip leaves out a fix that others require; keep it, or skip these too: {names}")
        if not chosen:
            raise UserError("the selection holds no patch; `list` shows the names, and --with adds an optional one")
        chosen = reach(chosen, requirements(target))
        return [name for name in target.patches if name in chosen]

    def to_revert(self, target: Target, recorded: Collection[str]) -> set[str]:
        """The selected patches and all that require them. Patches that this release no longer has count too."""
        needs = requirements(target)
        only, skip = (_named(target, patterns, recorded) for patterns in (self.only, self.skip))
        staying = reach(skip.intersection(recorded), needs) | skip
        leaving = reach(only, _reversed(needs)) if self.only else {*target.patches, *recorded}
        held = sorted((only - skip) & staying)
        if held:
            raise UserError(f"a fix that --skip keeps requires {' '.join(held)}; revert them together")
        return leaving - staying


def requirements(target: Target) -> dict[str, list[str]]:
    return {name: [line.text for line in patch.requires] for name, patch in target.patches.items()}


def reach(start: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    reached, waiting = set(), list(start)
    while waiting:
        name = waiting.pop()
        if name not in reached:
            reached.add(name)
            waiting.extend(edges.get(name, ()))
    return reached


def _reversed(edges: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    back: dict[str, list[str]] = {}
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
