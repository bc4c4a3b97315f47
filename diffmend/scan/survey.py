"""Puts a whole scan together: the scripts that were named or found, and the commands that launch them.

The user may name a folder or a script, and then wants all its faults. Or they name a launch file or type a command, and
want only what that meets. A launch file that merely lies in a folder adds what its commands meet, and asks for no fix.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import UserError
from diffmend.launches import Launch, Place
from diffmend.patchfile import Target
from diffmend.planning import Selection
from diffmend.rules import RULES
from diffmend.scan.facts import LocalRun
from diffmend.scan.findings import Finding, ScannedScript
from diffmend.scan.flags import values_of
from diffmend.scan.general import unknown_trainer
from diffmend.scan.mending import Mending
from diffmend.scan.scanning import Scan
from diffmend.scan.sorting import FileSet, Unchecked, sort_out
from diffmend.system.launcher import Command
from diffmend.system.notices import log

_UNKNOWN_SCRIPT = "it is no script that diffmend knows; if it is a copy of one, use --as"
_NAME_OF_A_TRAINER = re.compile(r"(?i)train|tune")


class Subject(NamedTuple):
    """What there is to scan."""

    files: Sequence[Path]  # Python files
    asked: Sequence[Launch]  # of the launch files that were named, or of the typed command
    found: Sequence[Launch]  # in the folders
    original: str | None  # what `--as` says


class Verdict(NamedTuple):
    launch: Launch
    scripts: list[ScannedScript]  # the command's script and then its modules, with the faults that the command meets
    is_asked: bool
    notes: Sequence[str]

    @property
    def findings(self) -> list[Finding]:
        findings = []
        for script in self.scripts:
            findings += script.findings
        return sorted(findings, key=lambda finding: finding.order)


class Survey:
    """To make one is to scan. Nothing is written."""

    def __init__(self, subject: Subject, targets: Sequence[Target], selection: Selection) -> None:
        self.targets = targets
        self.selection = selection
        self.original = subject.original
        self.scripts: list[ScannedScript] = []  # with all their faults
        self.others: list[ScannedScript] = []  # the trainers in which only the general rules have found something
        self.verdicts: list[Verdict] = []
        self.unmet: set[str] = set()  # the patches of the faults that only other commands meet
        self.mendings: dict[object, Mending] = {}
        self._scans: dict[object, Scan] = {}
        self._has_some_script = any(launch.script for launch in subject.asked)
        file_sets, unknown = sort_out(subject.files, targets, subject.original)
        self.unchecked = [self._by_rules(each) for each in unknown]
        for file_set in file_sets:
            scripts = self._scan_of(file_set).faults()
            self.scripts += scripts
            if scripts:
                self._mending_of(file_set).add(file_set)
        for launch in subject.asked:
            self._judge(launch, is_asked=True)
        for launch in subject.found:
            self._judge(launch, is_asked=False)
        self.unchecked = list(dict.fromkeys(self.unchecked))
        for mending in self.mendings.values():
            self.unmet.difference_update(name for name, _ in mending.parts)

    @cached_property
    def reported(self) -> list[ScannedScript]:
        """Each script once, with what the user asked about: all its faults, or those that some command meets."""
        scripts = {os.path.realpath(script.file): script for script in self.scripts}
        whole = set(scripts)
        for verdict in self.verdicts:
            for script in verdict.scripts if verdict.is_asked else ():
                key = os.path.realpath(script.file)
                if key not in whole:
                    scripts[key] = _merged(scripts[key], script) if key in scripts else script
        for script in self.others:
            key = os.path.realpath(script.file)
            scripts[key] = _merged(scripts[key], script) if key in scripts else script
        return list(scripts.values())

    def coverage(self, scripts: Sequence[ScannedScript]) -> tuple[set[str], set[str]]:
        """Return the faults that were looked for in these scripts, and those that the user has left out."""
        looked_for, known, ignored = set(), set(), set()
        for target in self.targets:
            origins = {script.origin for script in scripts if script.target == target.name}
            if origins:
                looked_for |= _faults_among(self.selection, origins, target)
                known |= _faults_among(Selection(), origins, target)
        for scan in self._scans.values():
            ignored |= scan.ignored
        return looked_for - ignored, (known - looked_for) | (known & ignored)

    def is_unaudited(self, scripts: Sequence[ScannedScript]) -> bool:
        """Whether one of them is left out of its target's audit, so that few of its faults can be known.

        A target that is one program is left out: its patches cover all its files, whichever script is audited.
        """
        audited = {target.name: target for target in self.targets if target.audited and not target.is_one_program}
        return any(each.target in audited and not audited[each.target].audits(each.origin) for each in scripts)

    def _by_rules(self, unknown: Unchecked, command: Command | None = None) -> Unchecked:
        """Have the rules look at a file that is no known script. It stays among those that are not checked."""
        trainer = unknown_trainer(unknown.file, self.selection) if unknown.is_trainer else None
        if not trainer:
            return unknown
        run = None
        if command:
            with suppress(UserError):  # a script of any kind may take flags that its parser does not show
                run = LocalRun(values_of(trainer.source, command), trainer.source.code, command.folder)
        findings = trainer.findings(run)
        if findings:
            self.others.append(ScannedScript(unknown.file, "", "", findings))
        return Unchecked(unknown.file, f"{unknown.reason}; only the general rules looked at it")

    def _scan_of(self, file_set: FileSet) -> Scan:
        key = file_set.key, *file_set.files
        if key not in self._scans:
            self._scans[key] = Scan(file_set, self.selection)
            self.unchecked += self._scans[key].unchecked
        return self._scans[key]

    def _mending_of(self, file_set: FileSet) -> Mending:
        return self.mendings.setdefault(file_set.key, Mending(file_set, self.selection))

    def _judge(self, launch: Launch, is_asked: bool) -> None:
        if not (launch.script and launch.command):
            if launch.command and not launch.place.file and self._has_some_script:
                self.unchecked.append(Unchecked(Path(str(launch.command.script)), launch.problem))
            elif is_asked or launch.may_train:
                self._not_checked(launch.place, launch.problem)
            return
        file_sets, unchecked = sort_out([launch.script], self.targets, self.original)
        if not file_sets:
            if unchecked or is_asked or _NAME_OF_A_TRAINER.search(launch.script.name):
                if unchecked and is_asked:
                    unchecked = [self._by_rules(unchecked[0], launch.command)]
                reason = unchecked[0].reason if unchecked else _UNKNOWN_SCRIPT
                self._not_checked_script(launch.place, launch.script, reason)
            return
        file_set = file_sets[0].with_its_modules()
        scan = self._scan_of(file_set)
        for note in launch.notes:
            log.info(f"note: {note}")
        try:
            met = scan.met_by(launch.command)
        except UserError as error:  # its script or its launcher would refuse it
            self._not_checked(launch.place, str(error))
            return
        if not met.scripts:
            return
        self.verdicts.append(Verdict(launch, met.scripts, is_asked, met.notes))
        if is_asked:
            self._mending_of(file_set).add(file_set, met.parts)
            for script in scan.faults():
                self.unmet.update(
                    finding.patch for finding in script.findings if not finding.commit and finding.patch not in RULES
                )

    def _not_checked(self, place: Place, reason: str) -> None:
        """A command that was typed can be typed again, so what is wrong with it is an error."""
        if not place.file:
            raise UserError(reason)
        self.unchecked.append(Unchecked(place.file, f"{place.in_words}: {reason}" if place.in_words else reason))

    def _not_checked_script(self, place: Place, script: Path, reason: str) -> None:
        if place.file:
            self._not_checked(place, f"{os.path.relpath(script)}: {reason}")
        else:
            self.unchecked.append(Unchecked(script, reason))


def _merged(first: ScannedScript, second: ScannedScript) -> ScannedScript:
    """Of two findings of one patch, a certain one counts."""
    by_patch: dict[str, Finding] = {}
    for finding in sorted([*first.findings, *second.findings], key=lambda each: (each.order, each.line)):
        by_patch.setdefault(finding.patch, finding)
    return first._replace(findings=list(by_patch.values()))


def _faults_among(selection: Selection, origins: set[str], target: Target) -> set[str]:
    parts = {part for part in selection.parts(target) if not target.patches[part[0]].is_guard}
    return {name for name, path in parts | selection.faults_of_history(target) if path in origins}
