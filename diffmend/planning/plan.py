"""Works out what `apply` would do, and writes nothing. `status`, `diff`, `apply` and `verify` all show this plan."""

from __future__ import annotations

import re
from typing import Iterable, Iterator, NamedTuple

from diffmend.errors import Conflict, UserError
from diffmend.matching import ABSENT, APPLIED, CONFLICT, NOT_NEEDED, PENDING, STATES, Fit, fit
from diffmend.patchfile import Patch, Target
from diffmend.planning.rewritten import fault_of, line_in
from diffmend.planning.selection import Part, Selection
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import forget
from diffmend.system.layout import RECORD_FOLDER
from diffmend.system.notices import log
from diffmend.workspace import File, Files, Record, Tree, Write


class Unit:
    """What goes in whole or not at all: a patch, or its part for one of its `Scripts:`."""

    def __init__(self, patch: Patch, fits: dict[str, Fit]) -> None:
        self.patch = patch
        self.paths = paths = list(fits)
        self.fits = fits
        self.held = False  # it fits, but something that it requires does not
        own = [path for path in paths if patch.files[path].edits]
        missing = [path for path in own if self.fits[path].state == ABSENT]
        existing = [path for path in own if path not in missing and patch.files[path].new_text is None]
        worst = min(self.fits.values(), key=lambda each: STATES.index(each.state))
        self.state, self.detail = worst.state, worst.detail
        if missing and not existing:
            self.state, self.detail = ABSENT, f"no {missing[0]}"
        elif missing and self.state != CONFLICT:
            self.state, self.detail = (
                CONFLICT,
                f"{missing[0]}: no such file, but the fix needs it beside {existing[0]}",
            )

    @property
    def goes_in(self) -> bool:
        return self.state == PENDING and not self.held


class Outcome(NamedTuple):
    patch: Patch
    state: str
    detail: str
    units: list[Unit]


class Plan:
    def __init__(self, target: Target, tree: Tree, selection: Selection) -> None:
        self.target = target
        self.files = files = Files(tree, target)
        self._by_patch: dict[str, list[Unit]] = {}
        self.chosen = chosen = selection.to_apply(target, files.recorded_patches, _heirs(target, files))
        for name in sorted(chosen.keys() & selection.skip):
            log.info(f"note: {name} stays selected for {chosen[name][0]}, where other fixes require it")
        fits = _fit_all(target, chosen, files)
        for name, own in chosen.items():
            patch = target.patches[name]
            groups = [[path] for path in own] if patch.per_script else [own]
            self._by_patch[name] = [Unit(patch, {path: fits[name, path] for path in paths}) for paths in groups]
        self.units = [unit for units in self._by_patch.values() for unit in units]
        if not (tree.only or files.recorded) and all(unit.state == ABSENT for unit in self.units):
            raise UserError(
                f"{files.tree.shown} has none of the files that the selected patches of {target.name} mend, such as "
                f"{self.units[0].paths[0]}; is it the right repository, and its top folder?"
            )
        self.writes: list[Write]
        self.record: Record
        self.writes, self.record = self._settle()

    @property
    def outcomes(self) -> list[Outcome]:
        found = []
        for units in filter(None, self._by_patch.values()):
            state = min((unit.state for unit in units), key=STATES.index)
            details = [unit.detail for unit in units if unit.state == state and unit.detail]
            found.append(Outcome(units[0].patch, state, "; ".join(details[:1] if state == ABSENT else details), units))
        return found

    @property
    def conflicts(self) -> list[Unit]:
        return [unit for unit in self.units if unit.state == CONFLICT]

    @property
    def missing_requirements(self) -> list[str]:
        """The files that are not here, and whose fixes go with those that go in."""
        others = (other for unit in self.units if unit.goes_in for other in self.required_by(unit))
        return sorted({other.paths[0] for other in others if other.state == ABSENT})

    def required_by(self, unit: Unit) -> list[Unit]:
        names = dict.fromkeys(name for path in unit.paths for name in self.target.required(unit.patch.name, path))
        others = (other for name in names for other in self._by_patch.get(name, []))
        return [other for other in others if not other.patch.per_script or other.paths[0] in unit.paths]

    def _settle(self) -> tuple[list[Write], Record]:
        """Each round either finds every patched file sound, or turns at least one more unit into a conflict."""
        sound: set[object] = set()
        while True:
            self._hold_back()
            arriving = self._arriving()
            for file, units in arriving.items():
                if (file, *units) not in sound:
                    if not _check(file, units):
                        break
                    sound.add((file, *units))
            else:
                changes = {file: _edits(file, units) for file, units in arriving.items()}
                return self.files.rewritten(changes, {file: self._settled(file, arriving[file]) for file in arriving})

    def _settled(self, file: File, arriving: list[Unit]) -> dict[str, str]:
        path = file.upstream_path
        idle = [unit for unit in self.units if path in unit.fits and unit.fits[path].state == NOT_NEEDED]
        parts = {unit.patch.name: unit.patch.files.get(path) for unit in (*idle, *arriving)}
        return {name: part.digest if part else "" for name, part in parts.items()}

    def _hold_back(self) -> None:
        dependants: dict[Unit, list[Unit]] = {}
        for unit in self.units:
            for other in self.required_by(unit):
                dependants.setdefault(other, []).append(unit)
        for cause in self.conflicts:
            waiting, seen = [cause], {cause}
            while waiting:
                for unit in dependants.get(waiting.pop(), []):
                    if unit.goes_in:
                        unit.held, unit.detail = True, f"held back: it requires {cause.patch.name}"
                    if unit not in seen:
                        seen.add(unit)
                        waiting.append(unit)

    def _arriving(self) -> dict[File, list[Unit]]:
        """For each file, the units that change it. An upgraded patch also leaves the files that it no longer edits."""
        arriving: dict[File, list[Unit]] = {}
        for unit in (unit for unit in self.units if unit.goes_in):
            paths = [path for path in unit.paths if unit.fits[path].state == PENDING]
            if not unit.patch.per_script:
                recorded = self.files.recorded.items()
                paths += [path for path, names in recorded if unit.patch.name in names and path not in unit.paths]
            for file in filter(None, map(self.files.get, paths)):
                arriving.setdefault(file, []).append(unit)
        return arriving


def _heirs(target: Target, files: Files) -> Iterator[tuple[Part, Part]]:
    for name, entries in files.record.items():
        for entry in (entry for entry in entries if files.is_own(name, entry)):
            path = entry.upstream_path
            for patch in (patch for patch in target.patches.values() if path in patch.files):
                for owner, phrase in patch.split_from:
                    if any(owner in edit.owners and phrase in edit.text for edit in entry.edits):
                        yield (owner, path), (patch.name, path)


def _fit_all(target: Target, chosen: dict[str, list[str]], files: Files) -> dict[tuple[str, str], Fit]:
    """File by file, so that only one syntax tree is alive at a time."""
    by_path: dict[str, list[Patch]] = {}
    for name, paths in chosen.items():
        for path in paths:
            by_path.setdefault(path, []).append(target.patches[name])
    fits = {}
    for path, own in by_path.items():
        try:
            file, failure = files.get(path), Fit(ABSENT)
        except Conflict as conflict:
            file, failure = None, Fit(CONFLICT, str(conflict))
        for patch in own:
            fits[patch.name, path] = _fit_file(patch, file, target.known.to(patch, path)) if file else failure
        if file and file.base:
            forget(file.base)
    return fits


def _fit_file(patch: Patch, file: File, known: list[str] | None) -> Fit:
    part, digest = patch.files[file.upstream_path], file.digests.get(patch.name)
    if digest and digest in (part.digest, patch.digest):
        return Fit(APPLIED)
    found = fit(part, file.base, known, file.is_stock)
    if patch.name in file.touched and found.state not in (APPLIED, NOT_NEEDED):
        advice = f"undo that, or delete {RECORD_FOLDER} if the fix is gone for good"
        return Fit(CONFLICT, f"{file.name}:{file.touched[patch.name]}: the lines of this fix were edited; {advice}")
    if found.state == CONFLICT:
        note = f". An earlier version of this fix is in; `revert --only {patch.name}` takes it out" if digest else ""
        return found._replace(detail=_on_disk(found.detail, file) + note)
    if digest:
        arriving = [edit._replace(owners=(patch.name,)) for edit in found.edits]
        if file.text_with(file.edits_with([patch.name], arriving)) == file.text:
            return Fit(APPLIED)
        return found._replace(state=PENDING, detail="another version of this fix is in, and is replaced")
    return found


def _on_disk(detail: str, file: File) -> str:
    """A match counts the lines of the file without its fixes."""
    at = re.match(rf"{re.escape(file.name)}:(\d+)", detail)
    if not (at and file.base and file.edits):
        return detail
    return f"{file.name}:{line_in(file.text, file.base.text, int(at[1]))}{detail[at.end() :]}"


def _edits(file: File, units: Iterable[Unit]) -> list[Edit]:
    fits = {unit.patch.name: unit.fits.get(file.upstream_path, Fit(ABSENT)) for unit in units}
    return file.edits_with(
        fits, [edit._replace(owners=(name,)) for name, found in fits.items() for edit in found.edits]
    )


def _check(file: File, units: list[Unit]) -> bool:
    """Whether the units make a sound file together. If not, those at fault become conflicts."""
    fault, culprits = _fault(file, units)
    if not fault:
        return True
    alone = {unit: _fault(file, [unit])[0] for unit in culprits}
    for unit in [unit for unit in culprits if alone[unit]] or culprits:
        unit.state, unit.detail = CONFLICT, alone[unit] or fault
    return False


def _fault(file: File, units: list[Unit]) -> tuple[str, list[Unit]]:
    path = file.upstream_path
    arriving = {unit.patch.name: (unit.patch.files[path], unit.fits[path]) for unit in units if path in unit.fits}
    fault, names = fault_of(file, _edits(file, units), arriving)
    return fault, [unit for unit in units if unit.patch.name in names] or units
