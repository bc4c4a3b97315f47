"""Works out what `apply` would do to a tree, and writes nothing.

A plan is made in three steps:

1. Each selected patch is matched against each of its files, on its own. That gives every `Unit` a state.
2. A unit that fits is held back if it requires one that has a conflict, or that a comment in the file ignores.
3. The units that remain are put into each file together, and the result is checked. If it is not sound, the units at
   fault become conflicts, and step 2 comes again.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Iterable, Iterator, NamedTuple

from diffmend.errors import Conflict, UserError, unknown
from diffmend.matching import ABSENT, APPLIED, CONFLICT, NOT_NEEDED, PENDING, STATES, Fit, fit
from diffmend.patchfile import Patch, Target
from diffmend.planning.ignoring import ignored_in
from diffmend.planning.rewritten import Fault, fault_of, line_in, line_named_in
from diffmend.planning.selection import Part, Selection, reach
from diffmend.rules import RULES
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import forget
from diffmend.system.layout import RECORD_FOLDER
from diffmend.system.notices import log
from diffmend.workspace import File, Files, Record, Tree, Write


class Unit:
    """What goes in whole or not at all: a patch, or its part for one of its `Scripts:`."""

    def __init__(self, patch: Patch, fits: dict[str, Fit]) -> None:
        self.patch = patch
        self.paths = list(fits)
        self.fits = fits
        self.held = False  # whether it fits, but something that it requires does not
        self.is_ignored = False  # by a comment, which holds it back too
        worst = min(fits.values(), key=lambda each: STATES.index(each.state))
        self.state, self.detail = worst.state, worst.detail

        edited = [path for path in fits if patch.files[path].edits]
        missing = [path for path in edited if fits[path].state == ABSENT]
        existing = [path for path in edited if path not in missing and patch.files[path].new_text is None]
        if missing and not existing:
            self.state, self.detail = ABSENT, f"no {missing[0]}"
        elif missing and self.state != CONFLICT:
            self.state = CONFLICT
            self.detail = f"{missing[0]}: no such file, but the fix needs it beside {existing[0]}"

    @property
    def goes_in(self) -> bool:
        return self.state == PENDING and not self.held


class Outcome(NamedTuple):
    """The state of a patch as a whole, which is that of its worst unit."""

    patch: Patch
    state: str
    detail: str
    units: list[Unit]


class Plan:
    def __init__(self, target: Target, tree: Tree, selection: Selection) -> None:
        self.target = target
        self.tree = tree
        self.files = Files(tree, target)
        self.chosen = selection.to_apply(target, self.files.recorded_patches, _split_off(target, self.files))
        self.units: list[Unit] = []
        self._by_patch: dict[str, list[Unit]] = {}
        fits = _fit_all(target, self.chosen, self.files)
        for name, paths in self.chosen.items():
            patch = target.patches[name]
            if patch.per_script:
                units = [Unit(patch, {path: fits[name, path]}) for path in paths]
            else:
                units = [Unit(patch, {path: fits[name, path] for path in paths})]
            self._by_patch[name] = units
            self.units += units
        if not (tree.single or self.files.recorded) and all(unit.state == ABSENT for unit in self.units):
            raise UserError(
                f"{tree.shown} has none of the files that the selected patches of {target.name} mend, such as "
                f"{self.units[0].paths[0]}; is it the right repository, and its top folder?"
            )
        self._heed_comments()
        self.writes: list[Write]
        self.record: Record
        self.writes, self.record = self._settle()

    @property
    def outcomes(self) -> list[Outcome]:
        outcomes = []
        for units in self._by_patch.values():
            state = min((unit.state for unit in units), key=STATES.index)
            details = [unit.detail for unit in units if unit.state == state and unit.detail]
            if state == ABSENT:
                details = details[:1]
            outcomes.append(Outcome(units[0].patch, state, "; ".join(details), units))
        return outcomes

    @property
    def conflicts(self) -> list[Unit]:
        return [unit for unit in self.units if unit.state == CONFLICT]

    @property
    def going_in(self) -> list[Unit]:
        return [unit for unit in self.units if unit.goes_in]

    @property
    def single_file(self) -> File | None:
        """The script of `--file`, if the plan is about one."""
        return self.files.get(self.tree.single.upstream_path) if self.tree.single else None

    @property
    def missing_requirements(self) -> list[str]:
        """The files that are not here, although the fixes that go in require fixes in them."""
        paths = set()
        for unit in self.going_in:
            for other in self.required_by(unit):
                if other.state == ABSENT:
                    paths.add(other.paths[0])
        return sorted(paths)

    def required_by(self, unit: Unit) -> list[Unit]:
        names = []
        for path in unit.paths:
            names += self.target.required(unit.patch.name, path)
        required = []
        for name in dict.fromkeys(names):
            for other in self._by_patch.get(name, []):
                if not other.patch.per_script or other.paths[0] in unit.paths:
                    required.append(other)
        return required

    def _heed_comments(self) -> None:
        """A fix that is in already stays, and is kept up to date. `revert` takes it out."""
        paths: set[str] = set()
        for own_paths in self.chosen.values():
            paths.update(own_paths)
        patches = {name.lower(): name for name in self.target.patches}
        for path in sorted(paths):
            with suppress(Conflict):  # which its units report
                file = self.files.get(path)
                if not file:
                    continue
                for word in sorted(ignored_in(file.text)):
                    if word in self.target.history.by_name or word in RULES:
                        continue  # it is for `scan`
                    if word not in patches:
                        log.info(f"note: a comment in {file.name} ignores nothing: {unknown('patch', word, patches)}")
                    elif patches[word] not in file.digests:
                        self._ignore(patches[word], file)

    def _ignore(self, name: str, file: File) -> None:
        for unit in self._by_patch.get(name, []):
            if file.upstream_path not in unit.paths or unit.state in (APPLIED, ABSENT):
                continue
            unit.is_ignored = True
            if unit.state != NOT_NEEDED:
                unit.state, unit.held, unit.detail = PENDING, True, f"held back: a comment in {file.name} ignores it"

    def _settle(self) -> tuple[list[Write], Record]:
        """Each round either finds every patched file sound, or turns at least one more unit into a conflict."""
        sound: set[object] = set()  # a file is not checked again with the same units
        while True:
            self._hold_back()
            arriving = self._arriving()
            for file, units in arriving.items():
                if (file, *units) not in sound and not _check(file, units):
                    break
                sound.add((file, *units))
            else:
                changes = {file: _edits(file, units) for file, units in arriving.items()}
                settled = {file: self._settled_digests(file, units) for file, units in arriving.items()}
                return self.files.rewritten(changes, settled)

    def _settled_digests(self, file: File, arriving: list[Unit]) -> dict[str, str]:
        """Return the digests of the patches that go into this file, and of those that it does not need."""
        path = file.upstream_path
        not_needed = [unit for unit in self.units if path in unit.fits and unit.fits[path].state == NOT_NEEDED]
        digests = {}
        for unit in not_needed + arriving:
            part = unit.patch.files.get(path)
            digests[unit.patch.name] = part.digest if part else ""
        return digests

    def _hold_back(self) -> None:
        """Hold back every unit that requires a conflict or an ignored fix, directly or through other units."""
        dependants: dict[Unit, list[Unit]] = {}
        for unit in self.units:
            for other in self.required_by(unit):
                dependants.setdefault(other, []).append(unit)
        for cause in self.units:
            if cause.state != CONFLICT and not (cause.is_ignored and cause.held):
                continue
            for unit in reach([cause], dependants):
                if unit.goes_in:
                    unit.held, unit.detail = True, f"held back: it requires {cause.patch.name}"

    def _arriving(self) -> dict[File, list[Unit]]:
        """Return the units that change each file."""
        arriving: dict[File, list[Unit]] = {}
        for unit in self.going_in:
            paths = [path for path in unit.paths if unit.fits[path].state == PENDING]
            if not unit.patch.per_script:
                # An upgraded patch also leaves the files that it no longer edits.
                for path, names in self.files.recorded.items():
                    if unit.patch.name in names and path not in unit.paths:
                        paths.append(path)
            for path in paths:
                file = self.files.get(path)
                if file:
                    arriving.setdefault(file, []).append(unit)
        return arriving


def _split_off(target: Target, files: Files) -> Iterator[tuple[Part, Part]]:
    """Yield each recorded part that holds code which is now a patch of its own, together with that newer part."""
    recorded_edits: dict[str, list[Edit]] = {}
    for name, entries in files.record.items():
        for entry in entries:
            if files.is_own(name, entry):
                recorded_edits.setdefault(entry.upstream_path, []).extend(entry.edits)
    for patch in target.patches.values():
        for older, phrase in patch.split_from:
            for path in patch.files:
                if any(older in edit.owners and phrase in edit.text for edit in recorded_edits.get(path, ())):
                    yield (older, path), (patch.name, path)


def _fit_all(target: Target, chosen: dict[str, list[str]], files: Files) -> dict[Part, Fit]:
    """Match file by file, so that only one syntax tree is alive at a time."""
    by_path: dict[str, list[Patch]] = {}
    for name, paths in chosen.items():
        for path in paths:
            by_path.setdefault(path, []).append(target.patches[name])
    fits = {}
    for path, patches in by_path.items():
        try:
            file, without_file = files.get(path), Fit(ABSENT)
        except Conflict as conflict:
            file, without_file = None, Fit(CONFLICT, str(conflict))
        for patch in patches:
            fits[patch.name, path] = _fit_file(patch, file, target.known.row_of(patch, path)) if file else without_file
        if file and file.base and len(by_path) > 1:  # a lone file keeps its tree, which `scan` reads next
            forget(file.base)
    return fits


def _fit_file(patch: Patch, file: File, known: list[str] | None) -> Fit:
    """Match one patch, and take into account what the record says of it."""
    part = patch.files[file.upstream_path]
    recorded = file.digests.get(patch.name)
    if recorded and recorded in (part.digest, patch.digest):
        return Fit(APPLIED)
    found = fit(part, file.base, known, file.is_stock)
    if patch.name in file.touched and found.state not in (APPLIED, NOT_NEEDED):
        advice = f"undo that, or delete {RECORD_FOLDER} if the fix is gone for good"
        return Fit(CONFLICT, f"{file.name}:{file.touched[patch.name]}: the lines of this fix were edited; {advice}")
    if found.state == CONFLICT:
        detail = _with_line_on_disk(found.detail, file)
        if recorded:
            detail += f". An earlier version of this fix is in; `revert --only {patch.name}` takes it out"
        return found._replace(detail=detail)
    if not recorded:
        return found
    # The patch file has changed since it went in, but it may still write the very same text.
    if file.text_with(file.edits_with([patch.name], _owned_by(patch.name, found.edits))) == file.text:
        return Fit(APPLIED)
    return found._replace(state=PENDING, detail="another version of this fix is in, and is replaced")


def _with_line_on_disk(detail: str, file: File) -> str:
    """A conflict names a line of the file without its fixes. The user looks at the file with them."""
    line = line_named_in(detail, file.name)
    if not (line and file.base and file.edits):
        return detail
    return detail.replace(f"{file.name}:{line}", f"{file.name}:{line_in(file.text, file.base.text, line)}", 1)


def _owned_by(name: str, edits: Iterable[Edit]) -> list[Edit]:
    return [edit._replace(owners=(name,)) for edit in edits]


def _edits(file: File, units: list[Unit]) -> list[Edit]:
    """Return all edits of the file once these units have replaced their earlier versions."""
    arriving = []
    for unit in units:
        if file.upstream_path in unit.fits:
            arriving += _owned_by(unit.patch.name, unit.fits[file.upstream_path].edits)
    return file.edits_with({unit.patch.name for unit in units}, arriving)


def _check(file: File, units: list[Unit]) -> bool:
    """Return whether the units make a sound file together. If they do not, those at fault become conflicts."""
    together = _fault(file, units)
    if not together:
        return True
    suspects = [unit for unit in units if unit.patch.name in together.patches] or units
    # A suspect that is at fault even on its own clears the others.
    alone = {unit: _fault(file, [unit]) for unit in suspects}
    guilty = [unit for unit in suspects if alone[unit]] or suspects
    for unit in guilty:
        unit.state, unit.detail = CONFLICT, (alone[unit] or together).message
    return False


def _fault(file: File, units: list[Unit]) -> Fault | None:
    path = file.upstream_path
    arriving = {unit.patch.name: (unit.patch.files[path], unit.fits[path]) for unit in units if path in unit.fits}
    return fault_of(file, _edits(file, units), arriving)
