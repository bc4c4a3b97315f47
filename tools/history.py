"""Writes patches/TARGET/history-marks.txt anew from history.tsv and upstream's code. Run it after changing a row.

It prints the releases in which `scan` finds each fault, and exits 1 if a row does not fit its commit.
Usage: python tools/history.py TARGET [--files GLOB] [--patches DIR] [--pins FILE]
"""

from __future__ import annotations

import argparse
import gc
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from diffmend.matching import NOT_NEEDED, PENDING, fit
from diffmend.matching.marks import ALONE
from diffmend.patchfile import STOCK_FILES, Catalog, Target
from diffmend.patchfile.history import FUNCTIONS, MARKS, PINNED, STATEMENTS, UpstreamFix
from diffmend.patchfile.known import text_digest
from diffmend.syntax.source import Source, decode
from diffmend.upstream import History
from tools.evidence import NoEvidence, Version, evidence_of

_HEAD = "# Digests of the statements that upstream's own fixes change. Written by tools/history.py.\nFormat: 1\n"
_RELEASE = re.compile(r"v\d+\.\d+\.\d+")


class Script:
    """All versions of one script: on the line that leads to the pin, and in each release."""

    def __init__(self, target: Target, history: History, path: str) -> None:
        self.target, self.history, self.path = target, history, path
        self.changes = history.changes_up_to(path, target.pin(None).commit)
        self.times = {tag: time for tag, time in history.releases().items() if _RELEASE.fullmatch(tag)}
        blobs = {tag: history.blob_at(tag, path) for tag in self.times}
        history.fetch(filter(None, [*blobs.values(), *(change.blob for change in self.changes)]))
        self._parsed: dict[str, Version] = {}
        self.versions = [self._version(change.commit, change.blob) for change in self.changes]
        self.released = {tag: self._version(tag, blob) for tag, blob in blobs.items() if blob}

    def _version(self, commit: str, blob: str) -> Version:
        if blob not in self._parsed:
            self._parsed[blob] = Version(commit, self._source(blob))
        return self._parsed[blob]

    def _source(self, blob: str) -> Source:
        return Source(self.path, decode(self.path, self.history.read(blob))[0])

    def general_rows(self) -> dict[str, list[str]]:
        having: dict[str, list[int]] = {}  # the numbers of the released versions that have each statement
        for number, version in enumerate(dict.fromkeys(self.released.values())):
            for marks in version.marks:
                having.setdefault(marks[ALONE], []).append(number)
        runs: dict[str, list[str]] = {}
        for mark, numbers in sorted(having.items()):
            runs.setdefault(f"{numbers[0]},{numbers[-1]}", []).append(mark)
        statements = [",".join([run, *marks]) for run, marks in runs.items()]
        functions = set().union(*(version.functions for version in self._parsed.values()))
        pinned = text_digest(STOCK_FILES, self._source(self.changes[-1].blob).text)
        return {STATEMENTS: sorted(statements), FUNCTIONS: sorted(functions), PINNED: [pinned]}

    def row_of(self, fix: UpstreamFix) -> tuple[list[str], list[str]]:
        """Return the words of the fix's row, and the releases that have its fault."""
        places = self._places_of([fix.commit])
        if not places or not places[0]:
            raise NoEvidence("the commit does not change this script")
        mended = places[0]
        first = max((place for place in self._places_of(fix.since) if place < mended), default=0)
        faulty = self.versions[first:mended][::-1]
        sound = [*self.versions[mended:], *self.versions[:first][::-1]]
        evidence = evidence_of(faulty, sound, fix.words, follow=bool(fix.since))

        faulty_releases = [tag for tag, version in self.released.items() if any(map(version.shows, evidence))]
        later = [tag for tag in self.released if self.times[tag] >= self.changes[mended].time]
        release = next(tag for tag in later if self._has_fix(tag, faulty_releases, mended))
        return [release, self._relation(fix, mended), *map(str, evidence)], faulty_releases

    def _has_fix(self, tag: str, faulty_releases: list[str], mended: int) -> bool:
        """A patch release is cut from an older commit, and may have neither the fault nor the fix."""
        brought = self.versions[mended].all_marks - self.versions[mended - 1].all_marks
        return tag not in faulty_releases and (tag.endswith(".0") or brought <= self.released[tag].all_marks)

    def _places_of(self, commits: list[str]) -> list[int]:
        return [place for place, change in enumerate(self.changes) if change.commit.startswith(tuple(commits))]

    def states_around(self, patch: str, mended: int) -> list[str]:
        """Return the state of one of our patches before a commit, and after it."""
        part = self.target.patches[patch].files[self.path]
        sources = [self._source(change.blob) for change in self.changes[mended - 1 : mended + 1]]
        return [fit(part, source, [], is_stock=True).state for source in sources]

    def _relation(self, fix: UpstreamFix, mended: int) -> str:
        if fix.patch and fix.patch not in self.target.patches:
            raise NoEvidence(f"there is no patch {fix.patch}")
        if not fix.patch or self.path not in self.target.patches[fix.patch].files:
            return "none"
        return "whole" if self.states_around(fix.patch, mended) == [PENDING, NOT_NEEDED] else "part"


def lines_of(catalog: Catalog, name: str, history: History, path: str) -> tuple[list[str], bool]:
    """Return the script's lines of history-marks.txt, and whether each of its rows fits."""
    gc.set_threshold(100_000)
    target = catalog.target(name)
    script = Script(target, history, path)
    rows, fits = script.general_rows(), True
    for fix in target.history.rows:
        if path not in fix.paths or history.time_of(fix.commit) > history.time_of(target.pin(None).commit):
            continue  # the row of a later commit waits until the pin has moved
        try:
            if fix.name in rows:
                raise NoEvidence("the script has another row of this name")
            rows[fix.name], releases = script.row_of(fix)
            said = f"in {releases[0]} to {releases[-1]}" if releases else "in no release"
        except NoEvidence as error:
            said, fits = f"ERROR: {error}", False
        print(f"{fix.commit} {fix.name}, {target.name_of(path)}: {said}", flush=True)
    return [" ".join([path, key, *words]) + "\n" for key, words in rows.items()], fits


def write(catalog: Catalog, name: str, glob: str = "*") -> bool:
    target, file = catalog.target(name), catalog.folders[name.lower()][-1] / MARKS
    paths = [path for path in target.history.paths if fnmatch(path, glob)]
    old = file.read_text(encoding="utf-8").splitlines(keepends=True)[2:] if glob != "*" else []
    lines = [line for line in old if line.split()[0] not in paths]
    with tempfile.TemporaryDirectory(prefix="diffmend-history-") as scratch, ProcessPoolExecutor() as pool:
        pin = target.pin(None)
        history = History.cloned(pin.url, [pin.commit], Path(scratch, "upstream.git"))
        results = list(pool.map(partial(lines_of, catalog, name, history), paths))
    for new_lines, _ in results:
        lines += new_lines
    file.write_text(_HEAD + "".join(sorted(lines)), encoding="utf-8")
    return all(fits for _, fits in results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--files", default="*", metavar="GLOB", help="keep the rows of all other upstream paths")
    for flag in ("--patches", "--pins"):
        parser.add_argument(flag, type=Path, action="append", default=[])
    options = parser.parse_args()
    sys.exit(0 if write(Catalog(options.patches, options.pins), options.target, options.files) else 1)
