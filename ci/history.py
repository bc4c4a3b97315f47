"""Holds `scan` and `rebase` against upstream's history of diffusers' scripts, and exits 1 on any failure.

For each row of history.tsv, `scan` must have a finding in each of its scripts before the commit that is gone after it.
The pin must get no finding from history. Each release of each script, rebased, must be the patched pin to the byte.
Usage: python ci/history.py [--files GLOB]
"""

from __future__ import annotations

import argparse
import gc
import io
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from fnmatch import fnmatch
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from diffmend.cli import main
from diffmend.patchfile import Catalog
from diffmend.planning import Selection
from diffmend.scan import FileSet, Finding, Scan
from diffmend.upstream import history_of
from diffmend.workspace import SingleFile, Tree

FIRST_RELEASE = "v0.20.0"
Outcome = tuple[str, str]  # what was tried, and what went wrong with it, if anything


class Script:
    def __init__(self, path: str, scratch: Path) -> None:
        self.path, self.scratch = path, scratch
        self.target = Catalog().target("diffusers")
        self.pin = self.target.pin(None)
        self.history = history_of(self.pin)
        self.changes = self.history.changes_up_to(path, self.pin.commit)
        self.history.fetch(change.blob for change in self.changes)
        self._findings: dict[str, list[Finding]] = {}

    def written(self, blob: str) -> Path:
        file = Path(tempfile.mkdtemp(dir=self.scratch), Path(self.path).name)
        file.write_bytes(self.history.read(blob))
        return file

    def findings(self, blob: str) -> list[Finding]:
        if blob not in self._findings:
            file = self.written(blob)
            file_set = FileSet(self.target, Tree(file.parent, SingleFile(file.name, self.path)), {self.path: file})
            self._findings[blob] = Scan(file_set, Selection()).faults()[0].findings
            gc.collect()
        return self._findings[blob]

    def fixes(self) -> Iterator[Outcome]:
        for before, after in zip(self.changes, self.changes[1:]):
            for fix in self.target.history.rows:
                if self.path in fix.paths and after.commit.startswith(fix.commit):
                    old, new = ({each.patch for each in self.findings(side.blob)} for side in (before, after))
                    is_seen = (old - new) & {fix.name, fix.patch}
                    yield "fixes", "" if is_seen else f"{fix.name} does not end with {fix.commit}"
        left = [finding.patch for finding in self.findings(self.changes[-1].blob) if finding.commit]
        yield "pinned scripts", f"the pin has {left}" if left else ""

    def releases(self) -> Iterator[Outcome]:
        tags = list(self.history.releases().items())
        first, last = dict(tags)[FIRST_RELEASE], self.history.time_of(self.pin.commit)
        blobs = {self.history.blob_at(tag, self.path): tag for tag, time in tags if first <= time <= last}
        blobs.pop("", None)
        patched = self.written(self.changes[-1].blob)
        diffmend("apply", "--file", patched)
        for blob, tag in blobs.items():
            file = self.written(blob)
            diffmend("rebase", file, "--out", file.parent / "new")
            new = file.parent / "new" / file.name
            is_same = new.exists() and new.read_bytes() == patched.read_bytes()
            yield "releases", "" if is_same else f"{tag}, rebased, is not the patched pin"


def diffmend(*words: object) -> None:
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        main([*map(str, words), "--target", "diffusers"])
    gc.collect()


def outcomes_of(path: str) -> list[Outcome]:
    with tempfile.TemporaryDirectory(prefix="diffmend-history-") as scratch:
        script = Script(path, Path(scratch))
        outcomes = [*script.fixes(), *script.releases()]
    for _, failure in outcomes:
        if failure:
            print(f"{path}: {failure}", flush=True)
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", default="*", metavar="GLOB")
    glob, target = parser.parse_args().files, Catalog().target("diffusers")
    history_of(target.pin(None))
    totals: dict[str, list[str]] = {}
    with ProcessPoolExecutor() as pool:
        for outcomes in pool.map(outcomes_of, [path for path in target.history.paths if fnmatch(path, glob)]):
            for kind, failure in outcomes:
                totals.setdefault(kind, []).append(failure)
    for kind, failures in totals.items():
        print(f"{kind}: {failures.count('')} of {len(failures)} hold")
    sys.exit(any(map(any, totals.values())))
