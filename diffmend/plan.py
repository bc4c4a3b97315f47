"""Works out what `apply` would do, and writes nothing. `status`, `diff`, `apply` and `verify` all show this plan."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from diffmend.catalog import Target
from diffmend.edits import Edit, clash, spans_after
from diffmend.errors import Conflict, UserError
from diffmend.files import File, Files
from diffmend.fit import ABSENT, APPLIED, CONFLICT, NOT_NEEDED, PENDING, Fit, fit
from diffmend.outline import functions_of, outline
from diffmend.patch import Patch
from diffmend.record import Record
from diffmend.scopes import forget
from diffmend.selection import Selection
from diffmend.source import Source
from diffmend.tree import RECORD_FOLDER
from diffmend.writer import Write

_BY_WEIGHT = (CONFLICT, PENDING, APPLIED, NOT_NEEDED, ABSENT)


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
        worst = min(self.fits.values(), key=lambda each: _BY_WEIGHT.index(each.state))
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
    def __init__(self, target: Target, files: Files, selection: Selection) -> None:
        self.target = target
        self.files = files
        self._by_patch: dict[str, list[Unit]] = {}
        patches = [target.patches[name] for name in selection.to_apply(target, files.recorded_patches)]
        fits = _fit_all(patches, files)
        for patch in patches:
            groups = [[path] for path in patch.files] if patch.per_script else [list(patch.files)]
            self._by_patch[patch.name] = [
                Unit(patch, {path: fits[patch.name, path] for path in paths}) for paths in groups
            ]
        self.units = [unit for units in self._by_patch.values() for unit in units]
        if all(unit.state == ABSENT for unit in self.units):
            where = files.tree.shown / files.tree.only[0] if files.tree.only else files.tree.shown
            example = f", such as {self.units[0].paths[0]}" if self.units else ""
            raise UserError(
                f"{where} has none of the files that the selected patches of {target.name} mend{example}; "
                "is it the right repository, and its top folder?"
            )
        self.writes: list[Write]
        self.record: Record
        self.writes, self.record = self._settle()

    @property
    def outcomes(self) -> list[Outcome]:
        found = []
        for units in filter(None, self._by_patch.values()):
            state = min((unit.state for unit in units), key=_BY_WEIGHT.index)
            details = [unit.detail for unit in units if unit.state == state and unit.detail]
            found.append(Outcome(units[0].patch, state, "; ".join(details[:1] if state == ABSENT else details), units))
        return found

    @property
    def conflicts(self) -> list[Unit]:
        return [unit for unit in self.units if unit.state == CONFLICT]

    def required_by(self, unit: Unit) -> list[Unit]:
        others = (other for line in unit.patch.requires for other in self._by_patch[line.text])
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
                digests = {
                    file: {unit.patch.name: unit.patch.digest for unit in units} for file, units in arriving.items()
                }
                return self.files.rewritten(changes, digests)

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
                paths += [
                    path for path, entry in recorded if unit.patch.name in entry.digests and path not in unit.paths
                ]
            for file in filter(None, map(self.files.get, paths)):
                arriving.setdefault(file, []).append(unit)
        return arriving


def _fit_all(patches: list[Patch], files: Files) -> dict[tuple[str, str], Fit]:
    """File by file, so that only one syntax tree is alive at a time."""
    by_path: dict[str, list[Patch]] = {}
    for patch in patches:
        for path in patch.files:
            by_path.setdefault(path, []).append(patch)
    fits = {}
    for path, own in by_path.items():
        try:
            file, failure = files.get(path), Fit(ABSENT)
        except Conflict as conflict:
            file, failure = None, Fit(CONFLICT, str(conflict))
        fits.update({(patch.name, path): _fit_file(patch, path, file) if file else failure for patch in own})
        if file and file.base:
            file.functions = functions_of(file.base)
            forget(file.base)
    return fits


def _fit_file(patch: Patch, path: str, file: File) -> Fit:
    if file.digests.get(patch.name) == patch.digest:
        return Fit(APPLIED)
    found = fit(patch.files[path], file.base)
    if patch.name in file.touched and found.state not in (APPLIED, NOT_NEEDED):
        advice = f"undo that, or delete {RECORD_FOLDER} if the fix is gone for good"
        return Fit(CONFLICT, f"{file.name}:{file.touched[patch.name]}: the lines of this fix were edited; {advice}")
    if patch.name in file.digests and found.state != CONFLICT:
        return Fit(PENDING, "another version of this fix is in, and is replaced", found.edits)
    return found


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
    edits = _edits(file, units)
    pair = clash(edits)
    if pair:
        names = sorted({*pair[0].owners, *pair[1].owners})
        line = file.base.line_at(pair[1].start) if file.base else 1
        culprits = [unit for unit in units if unit.patch.name in names] or units
        return f"{file.name}:{line}: the edits of {' and '.join(names)} overlap; skip or revert one", culprits
    whole = Source(file.name, file.text_with(edits))
    lines = [whole.line_at(offset) for span in spans_after(edits) for offset in span]
    parts = [unit.patch.files[file.upstream_path] for unit in units if file.upstream_path in unit.fits]
    result = Source(file.name, outline(whole.text, file.functions, [shape for part in parts for shape in part.shapes]))
    try:
        return _fault_in(result, lines, file, units, edits)
    finally:
        forget(result)


def _fault_in(
    result: Source, lines: list[int], file: File, units: list[Unit], edits: list[Edit]
) -> tuple[str, list[Unit]]:
    try:
        file.bytes_with(edits)
        if file.upstream_path.endswith(".py"):
            result.compile(lines)
    except Conflict as conflict:
        return f"{str(conflict).rpartition(';')[0]} once patched", units
    # What cannot be recognised afterwards would be applied again in a clone, or was spliced wrongly.
    for unit in units:
        path = file.upstream_path
        if path in unit.fits and unit.fits[path].edits and fit(unit.patch.files[path], result).state != APPLIED:
            line = file.base.line_at(unit.fits[path].edits[0].start) if file.base else 1
            return (
                f"{file.name}:{line}: once patched, the code does not read as the patch says; does another patch edit its context?",
                [unit],
            )
    return "", []
