"""The patch file: a message, then hunks. docs/patches.md describes the format."""

from __future__ import annotations

import ast
import hashlib
import json
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Collection, Mapping, NamedTuple, Sequence

from diffmend.errors import FormatError, unknown
from diffmend.patchfile.condition import Answer, answer, any_of, read_condition
from diffmend.patchfile.plugin_source import Need, needs_of
from diffmend.patchfile.shape import HunkLine, Shape
from diffmend.patchfile.textfile import Line, read_lines, read_message
from diffmend.system.layout import path_fault

_HEADERS = (
    "Subject Severity Cures Report Upstream-Status Proof Regression Audit Requires Optional Scripts Free Formerly "
    "Split-From Problem Departs Shown-By Harm When Feature Library Tied Changes"
).split()
SEVERITIES = ("silent", "crash", "", "guard")  # the worst first
_CHOICES = {"Optional": ("yes", "no"), "Severity": tuple(filter(None, SEVERITIES))}
_KINDS = ("or", "or-lacks", "imports", "new", "assumes", "fixed-if", "conflict-if", "applied-if")
_HEAD = re.compile(r"@@\s+(?:(?P<kind>[\w-]+)\s+)?(?P<path>[^\s:]+)(?::\s*(?P<scope>[\w.]+))?\s+@@\s*(?P<note>.*)")
EACH_SCRIPT = "*"


class Anchor(NamedTuple):
    """One variant of a hunk for a file that is not Python: exact lines. With `lacking`, words that the file must lack."""

    lines: list[HunkLine]
    lacking: bool = False


class Guard(NamedTuple):
    shape: Shape | Anchor
    note: str


class Assumption(NamedTuple):
    """Something that must be true of a file for the fix to be right. One of the variants must match to show it."""

    variants: list[Shape | Anchor]
    note: str


class FilePatch:
    """What a patch does to one file."""

    def __init__(self) -> None:
        self.free: set[str] = set()  # values that the user's code may read and set at will
        self.tied: dict[str, str] = {}  # values that only upstream's statements may mention, each with the reason
        self.hunks: list[list[Shape | Anchor]] = []  # each with its variants
        self.assumptions: list[Assumption] = []
        self.last_variants: list[Shape | Anchor] = []  # of the hunk or assumption to which an `or` belongs
        self.needs: list[Need] = []
        self.fixed_if: list[Guard] = []
        self.conflict_if: list[Guard] = []
        self.applied_if: list[Guard] = []
        self.features: dict[str, list[str]] = {}  # those in which the fault lies, each with the words that show it
        self.new_text: str | None = None

    @property
    def edits(self) -> bool:
        return bool(self.hunks or self.needs) or self.new_text is not None

    @cached_property
    def digest(self) -> str:
        """Of what it writes into this file, to tell an upgrade."""
        hunks = [[[line[1:] for line in shape.lines] for shape in variants] for variants in self.hunks]
        return hashlib.sha256(json.dumps([hunks, self.needs, self.new_text]).encode()).hexdigest()


class Scoped(NamedTuple):
    """A header's value, which may be about some of the patch's scripts alone."""

    number: int
    text: str
    paths: frozenset[str]  # empty for all

    def covers(self, path: str) -> bool:
        return path in self.paths or not self.paths


class Patch(NamedTuple):
    name: str
    topic: str
    path: Path
    subject: str
    severity: str
    description: str
    cures: tuple[str, ...]
    harm: str  # what the fault does to a run or its model, in a sentence
    conditions: tuple[Scoped, ...]
    reports: tuple[str, ...]
    upstream_status: str
    proofs: tuple[Scoped, ...]
    regression_tests: tuple[Scoped, ...]  # upstream paths, which only a pull request adds
    requires: tuple[Scoped, ...]
    scenarios: tuple[Scoped, ...]  # globs for those of `audit` that it cures
    changes: tuple[Scoped, ...]  # what a run does otherwise with the fix, as `WORDS` or `WORDS when CONDITION`
    formerly: tuple[Scoped, ...]  # `topic/name`
    split_from: tuple[tuple[str, str], ...]  # a patch that once held this one's code, and a phrase of that code
    problem: str  # names its pull request
    departs: str  # how it changes what upstream meant, if it does
    shown_by: str  # a command
    library: tuple[
        str, ...
    ]  # a new file and its module, where a pull request keeps what it would copy into each script
    optional: bool
    per_script: bool  # whether each file goes in on its own
    files: dict[str, FilePatch]
    digest: str  # of all its hunks, which is what older records hold for each file

    def cures_in(self, script: str, scenario: str) -> bool:
        return any(line.covers(script) and fnmatchcase(scenario, line.text) for line in self.scenarios)

    def is_met(self, script: str, values: Mapping[str, object]) -> Answer:
        """Whether a run of that upstream path meets the fault. `values` has the flags that are known, and `ranks`."""
        own = [read_condition(line.text) for line in self.conditions if line.covers(script)]
        return any_of(answer(each, values) for each in own) if own else Answer(None)

    def may_change(self, aspect: str, script: str, values: Mapping[str, object]) -> bool:
        """Whether the patch says so of this run. A line without a condition is about the runs that may meet the fault."""
        for line in self.changes:
            words, _, condition = line.text.partition(" when ")
            if line.covers(script) and aspect in words.replace(",", " ").split():
                met = answer(read_condition(condition), values) if condition else self.is_met(script, values)
                if met.holds is not False:
                    return True
        return False

    def within(self, paths: Collection[str]) -> Patch:
        return self._replace(files={path: part for path, part in self.files.items() if path in paths})

    def regression_test(self, upstream_path: str) -> Path:
        return _regression_test(self.path, upstream_path)


def _regression_test(path: Path, upstream_path: str) -> Path:
    return path.parent / "regression" / upstream_path.rpartition("/")[2]


def read_patch(path: Path) -> Patch:
    lines = read_lines(path)
    heads = [index for index, line in enumerate(lines) if line.text.startswith("@@")]
    message = read_message(path, lines[: heads[0]] if heads else lines, _HEADERS)
    if not message.text("Subject"):
        raise FormatError(path, 1, "the patch needs a 'Subject:' line")
    for name, choices in _CHOICES.items():
        for line in message.headers.get(name, []):
            if line.text.lower() not in choices:
                raise FormatError(path, line.number, f"'{name}:' is {' or '.join(choices)}, not '{line.text}'")
    for line in message.headers.get("Problem", []):
        if not re.fullmatch(r"\w[\w-]*", message.text("Problem")):
            raise FormatError(path, line.number, "'Problem:' names a folder, in letters, digits and hyphens")
    for line in message.headers.get("Library", []):
        if not re.fullmatch(r"\S+\.py \w+(\.\w+)*", message.text("Library")):
            raise FormatError(path, line.number, "'Library:' names a new Python file, and then its module")
        _checked(path, Line(line.number, line.text.split()[0]))
    scripts = [_checked(path, word) for word in message.words("Scripts")]
    files: dict[str, FilePatch] = defaultdict(FilePatch)
    for start, end in zip(heads, [*heads[1:], len(lines)]):
        _read_hunk(path, lines[start], _hunk_lines(path, lines[start + 1 : end]), scripts, files)
    if not any(part.edits for part in files.values()):
        raise FormatError(path, len(lines), "the patch changes nothing; a hunk starts with '@@ FILE @@'")
    written = [line.text for line in lines[heads[0] :] if line.text]
    written += [need.code for part in files.values() for need in part.needs]

    def scoped(name: str, pattern: str = r"[^\s,]+") -> tuple[Scoped, ...]:
        found = []
        for line in message.headers.get(name, []):
            globs, text = re.findall(r"(?:([^\s:]+):(?!:)\s*)?(.*)", line.text)[0]
            paths = frozenset(_picked(path, line, 0, globs, [*files]) if globs else ())
            found += [Scoped(line.number, word, paths) for word in re.findall(pattern, text)]
        return tuple(found)

    for number, test, _ in scoped("Regression"):
        if not _regression_test(path, _checked(path, Line(number, test))).is_file():
            raise FormatError(path, number, f"there is no {_regression_test(path, test)}")
    for number, text, _ in (*scoped("When", ".+"), *scoped("Changes", "(?<= when ).+")):
        try:
            read_condition(text)
        except ValueError as error:
            raise FormatError(path, number, str(error)) from None
    for feature in scoped("Feature", ".+"):
        words, _, name = feature.text.partition(" ")
        for each in filter(feature.covers, files):
            files[each].features[name or words] = words.split("|")
    for free in scoped("Free", ".+"):
        values, _ = _values_and_reason(free)
        for each in filter(free.covers, files):
            files[each].free.update(values)
    for tied in scoped("Tied", ".+"):
        values, reason = _values_and_reason(tied)
        if not values or not all(re.fullmatch(r"\$?\w+", value) for value in values):
            raise FormatError(path, tied.number, "'Tied:' takes a $variable or one word, and then '# REASON'")
        for each in filter(tied.covers, files):
            files[each].tied.update(dict.fromkeys(values, reason))
    return Patch(
        name=path.stem,
        topic=path.parent.name,
        path=path,
        subject=message.text("Subject"),
        severity=message.text("Severity").lower(),
        description=message.prose,
        cures=message.values("Cures"),
        harm=message.text("Harm") or next(iter(message.values("Cures")), message.text("Subject")),
        conditions=scoped("When", ".+"),
        reports=message.values("Report"),
        upstream_status=message.text("Upstream-Status"),
        proofs=scoped("Proof", ".+"),
        regression_tests=scoped("Regression"),
        requires=scoped("Requires"),
        scenarios=scoped("Audit"),
        changes=scoped("Changes", ".+"),
        formerly=tuple(line._replace(paths=line.paths or frozenset(files)) for line in scoped("Formerly")),
        split_from=tuple(text.partition(" ")[::2] for text in message.values("Split-From")),
        problem=message.text("Problem") or path.stem,
        departs=message.text("Departs"),
        shown_by=message.text("Shown-By"),
        library=tuple(message.text("Library").split()),
        optional=message.text("Optional").lower() == "yes",
        per_script=bool(scripts),
        files=dict(files),
        digest=hashlib.sha256("\n".join(written).encode()).hexdigest(),
    )


def _values_and_reason(line: Scoped) -> tuple[list[str], str]:
    values, _, reason = line.text.partition("#")
    return values.replace(",", " ").split(), reason.strip()


def _checked(path: Path, name: Line) -> str:
    fault = path_fault(name.text)
    if fault:
        raise FormatError(path, name.number, fault)
    return name.text


def is_picked(path: str, globs: Sequence[str]) -> bool:
    """A glob that starts with "!" leaves paths out, of all if there is no other."""
    matching = [glob for glob in globs if fnmatchcase(path, glob.lstrip("!"))]
    return all(glob[0] != "!" for glob in matching) and (bool(matching) or all(glob[0] == "!" for glob in globs))


def _picked(path: Path, head: Line, column: int, globs: str, scripts: list[str]) -> list[str]:
    if globs in scripts:
        return [globs]
    for glob in globs.split(","):
        if not any(fnmatchcase(script, glob.lstrip("!")) for script in scripts):
            raise FormatError(path, head.number, f"'Scripts:' does not list what '{glob}' means", column + 1)
    return [script for script in scripts if is_picked(script, globs.split(","))]


def _hunk_lines(path: Path, lines: list[Line]) -> list[HunkLine]:
    found: list[HunkLine] = []
    for number, text in (line for line in lines if line.text):
        if text[:2].ljust(2) not in ("  ", "- ", "+ ", "-\t", "+\t"):
            raise FormatError(path, number, "a hunk's line starts with '- ', '+ ' or two spaces")
        if re.match(r".\t\S", text) and found and found[-1].text[:1].isspace():
            raise FormatError(path, number, "this tab may or may not indent the line; write spaces for it", 2)
        found.append(HunkLine(number, text[0], text[2:]))
    return found


def _read_hunk(path: Path, head: Line, lines: list[HunkLine], scripts: list[str], files: dict[str, FilePatch]) -> None:
    parsed = _HEAD.fullmatch(head.text)
    if not parsed:
        raise FormatError(path, head.number, "a hunk starts with '@@ [KIND] FILE[: FUNCTION] @@'")
    kind, name = parsed["kind"] or "", parsed["path"]
    if kind and kind not in _KINDS:
        raise FormatError(path, head.number, unknown("kind of hunk", kind, _KINDS), parsed.start("kind") + 1)
    if not lines:
        raise FormatError(path, head.number, "the hunk is empty")
    if scripts or name == EACH_SCRIPT:
        names = _picked(path, head, parsed.start("path"), name, scripts)
    else:
        names = [_checked(path, Line(head.number, name))]
    parts = [files[each] for each in names]
    signs = {line.sign for line in lines}
    if kind in ("imports", "new") and signs != {"+"}:
        raise FormatError(path, head.number, f"every line of '{kind}' starts with '+'")
    if kind.endswith(("-if", "-lacks", "assumes")) and signs != {" "}:
        raise FormatError(path, head.number, f"'{kind}' only matches; it has no '+' or '-' lines")
    if kind == "assumes" and not parsed["note"]:
        raise FormatError(path, head.number, "say after the second '@@' what the fix assumes")
    if kind == "or" and signs != {" "} and any(map(_ends_with_assumption, parts)):
        raise FormatError(path, head.number, "this is a variant of the 'assumes' above it, so it only matches")
    if not kind and signs == {" "}:
        raise FormatError(path, head.number, "the hunk has no '+' or '-' line")
    if any(part.new_text is not None or (kind == "new" and part.edits) for part in parts):
        raise FormatError(path, head.number, f"{name} is new in this patch, so it can have no other hunk")
    if kind.startswith("or") and not all(part.last_variants for part in parts):
        raise FormatError(
            path, head.number, f"'{kind}' gives a variant of a hunk for {name}, but there is none above it"
        )
    is_python = all(each.endswith(".py") for each in names)
    if not is_python and (kind == "imports" or parsed["scope"] or (kind != "new" and signs == {"+"})):
        raise FormatError(path, head.number, f"{name} is not Python, so a hunk finds its place by exact lines alone")
    if kind == "new":
        for part in parts:
            part.new_text = "".join(line.text + "\n" for line in lines)
    elif kind == "imports":
        needs = [need for line in lines for need in _read_import(path, line)]
        for part in parts:
            part.needs = list(dict.fromkeys(part.needs + needs))
    else:
        is_lack = kind == "or-lacks"
        shape = Shape(path, parsed["scope"] or "", lines) if is_python and not is_lack else Anchor(lines, is_lack)
        for part in parts:
            if kind.startswith("or"):
                part.last_variants.append(shape)
            elif kind == "assumes":
                part.last_variants = [shape]
                part.assumptions.append(Assumption(part.last_variants, parsed["note"]))
            elif kind:
                guards = {"fixed-if": part.fixed_if, "conflict-if": part.conflict_if, "applied-if": part.applied_if}
                guards[kind].append(Guard(shape, parsed["note"]))
            else:
                part.last_variants = [shape]
                part.hunks.append(part.last_variants)


def _ends_with_assumption(part: FilePatch) -> bool:
    return any(part.last_variants is each.variants for each in part.assumptions)


def _read_import(path: Path, line: HunkLine) -> list[Need]:
    try:
        (statement,) = ast.parse(line.text).body
    except (SyntaxError, ValueError):
        statement = ast.Pass()
    if not isinstance(statement, (ast.Import, ast.ImportFrom)) or statement.names[0].name == "*":
        raise FormatError(path, line.number, "each line of 'imports' is one import statement, without '*'", 3)
    try:
        return needs_of(statement)
    except LookupError as error:
        raise FormatError(path, line.number, str(error), 3) from None
