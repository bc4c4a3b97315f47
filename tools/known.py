"""Writes patches/TARGET/known.txt anew from upstream's history. Run it after changing a patch or a pin.

Usage: python tools/known.py [TARGET]... [--files GLOB] [--patches DIR] [--pins FILE]
"""

from __future__ import annotations

import argparse
import gc
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Iterator

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from diffmend.patchfile import SOUND_RESULTS, Catalog, Known, Target
from diffmend.patchfile.known import FORMAT, KNOWN, text_digest
from diffmend.planning import Plan, Selection
from diffmend.syntax.source import decode
from diffmend.upstream import History
from diffmend.workspace import SingleFile, Tree
from tools.learning import Rows, dump_known, learn, learn_among_fixes


def rows_of(catalog: Catalog, name: str, history: History, path: str, blobs: list[str]) -> Rows:
    gc.set_threshold(1_000_000)
    target = catalog.target(name)
    versions = list(map(history.read, blobs))
    rows = learn(target, path, (decode(path, data)[0] for data in versions))
    folders = {patch.target_folder for patch in target.patches.values()}
    by_folder = {}
    for folder in folders:
        by_folder.update({(folder, *key): " ".join(row) for key, row in rows.items()})
    target = target._replace(known=Known(by_folder, dict.fromkeys(folders, FORMAT)))

    # What `apply` makes of a version has passed all its checks, so that text needs no check again.
    results: set[str] = set()
    pinned = history.blob_at(target.pin(None).commit, path)
    for blob, plan in zip(blobs, plans_of(target, path, versions)):
        results.update(text_digest(SOUND_RESULTS, decode(path, write.new or b"")[0]) for write in plan.writes)
        if blob == pinned:
            learn_among_fixes(rows, plan)
    return {**rows, (path, SOUND_RESULTS): list(results)}


def plans_of(target: Target, path: str, versions: list[bytes]) -> Iterator[Plan]:
    target = target.narrowed({name: [path] for name in target.patches})
    if not Selection().parts(target):
        return
    with tempfile.TemporaryDirectory(prefix="diffmend-known-") as scratch:
        for data in versions:
            Path(scratch, "script.py").write_bytes(data)
            yield Plan(target, Tree(Path(scratch), SingleFile("script.py", path)), Selection())


def write(catalog: Catalog, name: str, glob: str) -> None:
    target, folder = catalog.target(name), catalog.folders[name.lower()][-1]
    paths = [path for path in target.paths if path.endswith(".py") and fnmatch(path, glob)]
    old = (folder / KNOWN).read_text(encoding="utf-8").splitlines() if glob != "*" else []
    if old and f"Format: {FORMAT}" not in old:
        sys.exit(f"{folder / KNOWN} has an older format, whose rows cannot be kept; run this once without --files")
    other_paths = set(target.paths).difference(paths)
    rows: Rows = {}
    for words in map(str.split, old):
        if words and words[0] in other_paths:
            path, key, *digests = words
            rows[path, key] = digests
    with tempfile.TemporaryDirectory(prefix="diffmend-known-") as scratch, ProcessPoolExecutor() as pool:
        commits = [pin.commit for pin in target.pins]
        history = History.cloned(target.pin(None).url, commits, Path(scratch, "upstream.git"))
        versions = [sorted({change.blob for change in history.changes(path, commits)}) for path in paths]
        history.fetch(chain(*versions))
        for found in pool.map(partial(rows_of, catalog, name, history), paths, versions):
            rows.update(found)
    (folder / KNOWN).write_text(dump_known(rows), encoding="utf-8")
    print(f"Wrote {folder / KNOWN}, from {sum(map(len, versions))} versions of {len(paths)} files")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--files", default="*", metavar="GLOB", help="keep the rows of all other upstream paths")
    for flag in ("--patches", "--pins"):
        parser.add_argument(flag, type=Path, action="append", default=[])
    options = parser.parse_args()
    everything = Catalog(options.patches, options.pins)
    for each in options.targets or [name for name in everything.names if everything.target(name).pins]:
        write(everything, each, options.files)
