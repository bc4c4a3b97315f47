"""Reads a patch file, which holds one fix: headers, a description, and then hunks.

This module checks the headers and builds the `Patch`. `hunks.py` reads the hunks. docs/maintainers/patches.md
describes the format.
"""

from __future__ import annotations

import hashlib
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Collection, NamedTuple

from diffmend.errors import FormatError, unknown
from diffmend.patchfile.condition import Answer, Run, answer, any_of, read_condition, things_needed
from diffmend.patchfile.hunks import FilePatch, HunkReader, picked
from diffmend.patchfile.impact import IMPACTS, LABELS
from diffmend.patchfile.scripts import ScriptNames, expanded
from diffmend.patchfile.textfile import Line, Message, checked_path, read_lines, read_message

_HEADERS = (
    "Subject Severity Impact Cures Report Upstream-Status Proof Regression Audit Requires Optional Scripts Free "
    "Formerly Split-From Problem Departs Shown-By Harm When Feature Library Tied Changes Uncovers Title Measured"
).split()
_CHOICES = {"Optional": ("yes", "no"), "Severity": ("silent", "crash", "guard"), "Impact": tuple(IMPACTS)}
_SCOPED_LINE = re.compile(r"(?:([^\s:]+):(?!:)\s*)?(.*)")  # `SELECTOR: TEXT`, but not the `FILE::TEST` of a proof


class Scoped(NamedTuple):
    """A header's value, which may be about only some of the patch's scripts."""

    number: int  # of its line
    text: str
    paths: frozenset[str]  # empty for all of them

    def covers(self, path: str) -> bool:
        return path in self.paths or not self.paths

    def covers_any(self, paths: Collection[str]) -> bool:
        return any(self.covers(path) for path in paths)


class Library(NamedTuple):
    """A new module of upstream's package. A pull request puts there what `apply` copies into each script."""

    path: str
    module: str


class Patch(NamedTuple):
    name: str
    topic: str  # the name of its folder
    path: Path
    files: dict[str, FilePatch]  # by upstream path
    per_script: bool  # whether each file goes in on its own, as it does under `Scripts:`
    digest: str  # of all its hunks; the oldest records hold this in place of `FilePatch.digest`

    # What the fault is.
    subject: str
    description: str
    severity: str
    impact: str  # a key of IMPACTS; a guard has none, and a user's own patch need not state one
    harm: str  # what the fault does to a run or its model, in a sentence
    measured: str  # what a benchmark found of that harm, and how
    cures: tuple[str, ...]  # errors and symptoms
    conditions: tuple[Scoped, ...]  # which runs meet it

    # When the patch goes in.
    optional: bool
    requires: tuple[Scoped, ...]  # all that must go in with it
    uncovers: tuple[Scoped, ...]  # those of them whose faults lie behind its own; its code is right without them
    formerly: tuple[Scoped, ...]  # the names under which records may hold it
    split_from: tuple[tuple[str, str], ...]  # a patch that once held this one's code, and a phrase of that code

    # How it is proven.
    proofs: tuple[Scoped, ...]
    scenarios: tuple[Scoped, ...]  # globs for the scenarios of `audit` that it cures
    changes: tuple[Scoped, ...]  # what a run does differently with the fix, as `WORDS` or `WORDS when CONDITION`

    # How it is sent upstream.
    problem: str  # names its pull request
    title: str  # of that request, where the subject does not cover all of its patches
    reports: tuple[str, ...]
    upstream_status: str
    departs: str  # how it changes what upstream meant, if it does
    shown_by: str  # a command
    regression_tests: tuple[Scoped, ...]  # upstream paths, which only a pull request adds
    library: Library | None

    @property
    def is_guard(self) -> bool:
        """Whether it only diagnoses, and mends nothing."""
        return self.severity == "guard"

    @property
    def label(self) -> str:
        """The one word by which reports say how much its fault matters."""
        return self.impact or self.severity

    @property
    def urgency(self) -> int:
        """Sorts the worst fault first."""
        return LABELS.index(self.label)

    @property
    def shows_harm(self) -> bool:
        """Whether a benchmark has found the model to be worse for the fault."""
        return bool(self.measured) and not self.measured.startswith("No difference")

    @property
    def rarity(self) -> float:
        """Sorts first the fault that most runs of its scripts meet. It is 0 where every run of a script does."""
        return min((things_needed(read_condition(line.text)) for line in self.conditions), default=1)

    @property
    def target_folder(self) -> Path:
        return self.path.parent.parent

    def cures_in(self, script: str, scenario: str) -> bool:
        return any(line.covers(script) and fnmatchcase(scenario, line.text) for line in self.scenarios)

    def is_met(self, script: str, run: Run) -> Answer:
        """Whether this run of the script at that upstream path meets the fault."""
        conditions = self.conditions_of(script)
        if not conditions:
            return Answer(None)
        return any_of(answer(read_condition(text), run) for text in conditions)

    def conditions_of(self, script: str) -> list[str]:
        return [line.text for line in self.conditions if line.covers(script)]

    def harm_to(self, script: str, run: Run) -> str:
        """Return what the fault does to this run. A condition may end in a comment that says so for its own runs."""
        holds = self.is_met(script, run).holds
        sentences = []
        for text in self.conditions_of(script):
            if answer(read_condition(text), run).holds is holds:
                sentences.append(text.partition("  # ")[2] or self.harm)
        return " ".join(dict.fromkeys(sentences)) or self.harm

    def may_change(self, aspect: str, script: str, run: Run) -> bool:
        """Whether a `Changes:` line says that the fix changes this aspect of this run.

        A line without a condition of its own is about the runs that may meet the fault.
        """
        for line in self.changes:
            aspects, _, condition = line.text.partition(" when ")
            if not line.covers(script) or aspect not in aspects.replace(",", " ").split():
                continue
            met = answer(read_condition(condition), run) if condition else self.is_met(script, run)
            if met.holds is not False:
                return True
        return False

    def within(self, paths: Collection[str]) -> Patch:
        """Return this patch, cut down to these of its files."""
        return self._replace(files={path: part for path, part in self.files.items() if path in paths})

    def regression_test(self, upstream_path: str) -> Path:
        """Return where we keep the test that a pull request adds at this upstream path."""
        return self.path.parent / "regression" / upstream_path.rpartition("/")[2]


def read_patch(path: Path, names: ScriptNames) -> Patch:
    """`names` are those that the patch's target gives its scripts."""
    lines = read_lines(path)
    starts = [index for index, line in enumerate(lines) if line.text.startswith("@@")]
    boundaries = [*starts, len(lines)]
    message = read_message(path, lines[: boundaries[0]], _HEADERS)
    _check_plain_headers(path, message)

    scripts = _scripts(path, message, names)
    reader = HunkReader(path, scripts, names)
    for start, end in zip(boundaries, boundaries[1:]):
        reader.read(lines[start], lines[start + 1 : end])
    files = dict(reader.files)
    if not any(part.edits for part in files.values()):
        raise FormatError(path, len(lines), "the patch changes nothing; a hunk starts with '@@ FILE @@'")

    headers = _ScopedHeaders(path, message, list(files), names)
    _add_features(files, headers)
    _add_free_and_tied(path, files, headers)
    cures = message.values("Cures")
    library = message.text("Library").split()
    severity = message.text("Severity").lower()
    patch = Patch(
        name=path.stem,
        topic=path.parent.name,
        path=path,
        files=files,
        per_script=bool(scripts),
        digest=_digest(lines[starts[0] :], files),
        subject=message.text("Subject"),
        description=message.prose,
        severity=severity,
        impact=message.text("Impact").lower() or ("crash" if severity == "crash" else ""),
        harm=message.text("Harm") or next(iter(cures), message.text("Subject")),
        measured=message.text("Measured"),
        cures=cures,
        conditions=headers.lines("When"),
        optional=message.text("Optional").lower() == "yes",
        requires=headers.words("Requires") + headers.words("Uncovers"),
        uncovers=headers.words("Uncovers"),
        formerly=headers.words("Formerly"),
        split_from=tuple(map(_first_word_and_rest, message.values("Split-From"))),
        proofs=headers.lines("Proof"),
        scenarios=headers.words("Audit"),
        changes=headers.lines("Changes"),
        problem=message.text("Problem") or path.stem,
        title=message.text("Title"),
        reports=message.values("Report"),
        upstream_status=message.text("Upstream-Status"),
        departs=message.text("Departs"),
        shown_by=message.text("Shown-By"),
        regression_tests=headers.words("Regression"),
        library=Library(*library) if library else None,
    )
    _check_regression_tests(patch)
    _check_conditions(patch)
    return patch


class _ScopedHeaders:
    """Reads the headers whose lines may start with a selector of scripts and a colon."""

    def __init__(self, path: Path, message: Message, files: list[str], names: ScriptNames) -> None:
        self.path = path
        self.message = message
        self.files = files
        self.names = names

    def lines(self, header: str) -> tuple[Scoped, ...]:
        found = []
        for line in self.message.lines(header):
            selector, text = _SCOPED_LINE.findall(line.text)[0]
            paths = picked(self.path, line, 0, selector, self.files, self.names) if selector else []
            if text:
                found.append(Scoped(line.number, text, frozenset(paths)))
        return tuple(found)

    def words(self, header: str) -> tuple[Scoped, ...]:
        found = []
        for line in self.lines(header):
            for word in line.text.replace(",", " ").split():
                found.append(line._replace(text=word))
        return tuple(found)


def _check_plain_headers(path: Path, message: Message) -> None:
    if not message.text("Subject"):
        raise FormatError(path, 1, "the patch needs a 'Subject:' line")
    for name, choices in _CHOICES.items():
        for line in message.lines(name):
            if line.text.lower() not in choices:
                raise FormatError(path, line.number, f"'{name}:' is {' or '.join(choices)}, not '{line.text}'")
    for line in message.lines("Impact")[1:]:
        raise FormatError(path, line.number, "a patch has one 'Impact:'; keep the worst")
    for line in message.lines("Problem"):
        if not re.fullmatch(r"\w[\w-]*", message.text("Problem")):
            raise FormatError(path, line.number, "'Problem:' names a folder, in letters, digits and hyphens")
    for line in message.lines("Library"):
        if not re.fullmatch(r"\S+\.py \w+(\.\w+)*", message.text("Library")):
            raise FormatError(path, line.number, "'Library:' names a new Python file, and then its module")
        checked_path(path, Line(line.number, line.text.split()[0]))


def _scripts(path: Path, message: Message, names: ScriptNames) -> list[str]:
    words = []
    for word in message.words("Scripts"):
        name = word.text.lstrip("!")
        # A misspelt name would be taken for a file that is absent, and the fix would be left out in silence.
        if names and name not in names and "." not in name and "/" not in name:
            raise FormatError(path, word.number, unknown("script or group", name, names))
        words.append(checked_path(path, word))
    return expanded(words, names)


def _add_features(files: dict[str, FilePatch], headers: _ScopedHeaders) -> None:
    for line in headers.lines("Feature"):
        words, name = _first_word_and_rest(line.text)
        for file in filter(line.covers, files):
            files[file].features[name or words] = words.split("|")


def _add_free_and_tied(path: Path, files: dict[str, FilePatch], headers: _ScopedHeaders) -> None:
    for line in headers.lines("Free"):
        values, _ = _values_and_reason(line)
        for file in filter(line.covers, files):
            files[file].free.update(values)
    for line in headers.lines("Tied"):
        values, reason = _values_and_reason(line)
        if not values or not all(re.fullmatch(r"\$?\w+", value) for value in values):
            raise FormatError(path, line.number, "'Tied:' takes a $variable or one word, and then '# REASON'")
        for file in filter(line.covers, files):
            files[file].tied.update(dict.fromkeys(values, reason))


def _values_and_reason(line: Scoped) -> tuple[list[str], str]:
    values, _, reason = line.text.partition("#")
    return values.replace(",", " ").split(), reason.strip()


def _first_word_and_rest(text: str) -> tuple[str, str]:
    first, _, rest = text.partition(" ")
    return first, rest


def _check_regression_tests(patch: Patch) -> None:
    for line in patch.regression_tests:
        file = patch.regression_test(checked_path(patch.path, Line(line.number, line.text)))
        if not file.is_file():
            raise FormatError(patch.path, line.number, f"there is no {file}")


def _check_conditions(patch: Patch) -> None:
    conditions = list(patch.conditions)
    for line in patch.changes:
        condition = line.text.partition(" when ")[2]
        if condition:
            conditions.append(line._replace(text=condition))
    for line in conditions:
        try:
            read_condition(line.text)
        except ValueError as error:
            raise FormatError(patch.path, line.number, str(error)) from None


def _digest(hunk_lines: list[Line], files: dict[str, FilePatch]) -> str:
    texts = [line.text for line in hunk_lines if line.text]
    for part in files.values():
        texts += [need.code for need in part.needs]
    return hashlib.sha256("\n".join(texts).encode()).hexdigest()
