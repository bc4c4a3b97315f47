"""Reads what is known of the fixes that upstream has made itself: `history.tsv`, and `history-marks.txt` beside it.

The first file has a row for each fault that a commit mends. `tools/history.py` derives the second from it and from
upstream's code. Its rows are an upstream path, a key, and words:

    PATH NAME        RELEASE RELATION EVIDENCE...  the first release with the fix, and how a copy shows that it lacks it
    PATH :statements FIRST,LAST,MARK,...           the statements that its released versions have, from FIRST to LAST
    PATH :functions  DIGEST...                     every version of each of its functions and methods
    PATH :pinned     DIGEST                        the file at the pin, which lacks no fix

docs/maintainers/history.md describes both files.
"""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, NamedTuple

from diffmend.errors import FormatError, unknown
from diffmend.patchfile.condition import read_condition
from diffmend.patchfile.impact import IMPACTS
from diffmend.patchfile.known import STOCK_FILES, text_digest
from diffmend.patchfile.scripts import ScriptNames, expanded
from diffmend.patchfile.textfile import Line, check_format, read_lines

ROWS, MARKS = "history.tsv", "history-marks.txt"
STATEMENTS, FUNCTIONS, PINNED = ":statements", ":functions", ":pinned"
COLUMNS = ("commit", "name", "scripts", "impact", "words", "since", "patch", "when", "harm")


class UpstreamFix(NamedTuple):
    """One row of history.tsv. A commit that mends nothing has a row with its hash alone."""

    commit: str
    name: str
    paths: list[str]
    impact: str
    words: list[str]  # which tell the statements of this fix from the commit's other changes
    since: list[str]  # the commits that brought the fault, or `first`
    patch: str  # our own patch of the same fault
    when: str  # as a patch's `When:`; empty where any run may meet the fault
    harm: str

    @property
    def severity(self) -> str:
        return "crash" if self.impact == "crash" else "silent"


class Evidence(NamedTuple):
    """A copy lacks the fix if it has all the marks of the first two fields, and nothing of the last two."""

    faulty: tuple[str, ...]  # of the statements that the fix changes, or before which it adds some
    context: tuple[str, ...]  # which versions without the fault lack
    mended: tuple[str, ...]  # which versions without the fault have
    new_words: tuple[str, ...]  # which the fix brings into the file, and an owner's own fix would too

    @classmethod
    def parsed(cls, text: str) -> Evidence:
        return cls(*(tuple(filter(None, part.split(","))) for part in text.split("/", 3)))

    def is_in(self, marks: set[str], code: str) -> bool:
        """`code` is as `Source.code` gives it."""
        is_mended = not marks.isdisjoint(self.mended) or any(word in code for word in self.new_words)
        return marks.issuperset(self.faulty + self.context) and not is_mended

    def __str__(self) -> str:
        return "/".join(map(",".join, self))


class Derived(NamedTuple):
    """What is known of one fix in one script."""

    fix: UpstreamFix
    release: str
    is_whole_patch: bool  # whether our patch mends this fault and no more
    evidence: list[Evidence]  # one for each form that the faulty code has had


class UpstreamFixes:
    """The files are read when they are first needed, since most commands never do."""

    def __init__(self, folders: Iterable[Path], names: ScriptNames) -> None:
        self._folders = [folder for folder in folders if (folder / ROWS).is_file()]
        self._names = names

    @cached_property
    def rows(self) -> list[UpstreamFix]:
        rows = []
        for folder in self._folders:
            rows += read_rows(folder / ROWS, self._names)
        return rows

    @cached_property
    def by_name(self) -> dict[str, UpstreamFix]:
        """Several rows share a name where commits mend one fault in different scripts. This has the first of them."""
        return {fix.name: fix for fix in reversed(self.rows) if fix.name}

    @property
    def paths(self) -> list[str]:
        """The scripts whose history is known: those that the line `Scripts:` names."""
        words = []
        for folder in self._folders:
            for line in read_lines(folder / ROWS):
                words += line.text.split()[1:] if line.text.startswith("Scripts:") else []
        return expanded(words, self._names)

    def derived(self, path: str) -> Iterator[Derived]:
        for fix in self.rows:
            if path in fix.paths and self.words(path, fix.name):
                release, relation, *evidence = self.words(path, fix.name)
                yield Derived(fix, release, relation == "whole", list(map(Evidence.parsed, evidence)))

    def is_pinned(self, path: str, text: str) -> bool:
        return self.words(path, PINNED) == [text_digest(STOCK_FILES, text)]

    def functions_of(self, path: str) -> list[str]:
        return self.words(path, FUNCTIONS)

    def statements_of(self, path: str) -> list[set[str]]:
        """Return the marks of the statements of each released version of the file."""
        versions: dict[int, set[str]] = {}
        for run in self.words(path, STATEMENTS):
            first, last, *marks = run.split(",")
            for number in range(int(first), int(last) + 1):
                versions.setdefault(number, set()).update(marks)
        return list(versions.values())

    def words(self, path: str, key: str) -> list[str]:
        return self._marks.get((path, key), "").split()

    @cached_property
    def _marks(self) -> dict[tuple[str, str], str]:
        marks = {}
        for folder in self._folders:
            for line in _data_lines(folder / MARKS):
                path, key, words = line.text.split(maxsplit=2)
                marks[path, key] = words
        return marks


def read_rows(path: Path, names: ScriptNames) -> list[UpstreamFix]:
    rows = []
    for number, text in _data_lines(path):
        cells = [cell.strip() for cell in text.split("\t")]
        if cells[0] == COLUMNS[0]:
            continue
        try:
            rows.append(_row(cells, names))
        except ValueError as error:
            raise FormatError(path, number, str(error)) from None
    return rows


def _row(cells: list[str], names: ScriptNames) -> UpstreamFix:
    if len(cells) == 1:
        return UpstreamFix(cells[0], "", [], "", [], [], "", "", "")
    if len(cells) != len(COLUMNS):
        raise ValueError(f"a row is a commit alone, or these with tabs between them: {', '.join(COLUMNS)}")
    commit, name, scripts, impact, words, since, patch, when, harm = cells
    if impact not in IMPACTS:
        raise ValueError(unknown("impact", impact, IMPACTS))
    for script in scripts.split():
        if script.lstrip("!") not in names:
            raise ValueError(unknown("script or group", script, names))
    if when:
        read_condition(when)
    paths = expanded(scripts.split(), names)
    return UpstreamFix(commit, name, paths, impact, words.split(), since.split(), patch, when, harm)


def _data_lines(path: Path) -> Iterator[Line]:
    for line in read_lines(path):
        if line.text.startswith("Format:"):
            check_format(path, line._replace(text=line.text.split(":")[1].strip()))
        elif line.text and not line.text.startswith(("#", "Scripts:")):
            yield line
