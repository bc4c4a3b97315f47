"""Prints, in Markdown, how many lines each pull request adds to each file, tests aside. Exits 1 above the limits.

A request counts with the commits that it requires.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from pins import APPLY, targets

MOST_MEDIAN, MOST_FOR_NINE_IN_TEN = 10, 40
_AUTHOR = {"GIT_AUTHOR_NAME": "Sizes", "GIT_AUTHOR_EMAIL": "sizes@example.invalid"}


def added_by(request: Path) -> list[int]:
    mails = [mail for mail in request.glob("*.patch") if not mail.stem.endswith("regression-tests")]
    counts: Counter[str] = Counter()
    for line in subprocess.check_output(["git", "apply", "--numstat", *mails], cwd=request, text=True).splitlines():
        added, _, path = line.split("\t")
        counts[path] += int(added)
    return sorted(counts.values())


def sizes_of(target: str, pin: str) -> dict[str, list[int]]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [*APPLY, "pr", "--split", "--target", target, "--pin", pin, "--out", "out"]
        subprocess.run(command, cwd=scratch, env={**os.environ, **_AUTHOR}, check=True, stdout=subprocess.DEVNULL)
        return {folder.name: added_by(folder) for folder in sorted(Path(scratch, "out").iterdir()) if folder.is_dir()}


def figures(sizes: list[int]) -> tuple[float, int]:
    return statistics.median(sizes), sorted(sizes)[-1 - len(sizes) // 10]


if __name__ == "__main__":
    every = []
    for target, pin in ((each["name"], own["label"]) for each in targets() for own in each["pins"]):
        requests = sizes_of(target, pin)
        own = [size for sizes in requests.values() for size in sizes]
        print(f"## {target} at {pin}\n\nMedian {figures(own)[0]:g}, and nine in ten at most {figures(own)[1]}.\n")
        print("| request | lines added to each file |\n|---|---|")
        print("".join(f"| {name} | {' '.join(map(str, sizes))} |\n" for name, sizes in requests.items()))
        every += own
    median, most = figures(every)
    print(f"Over all {len(every)} pairs of request and file: median {median:g}, and nine in ten at most {most}.")
    sys.exit(median > MOST_MEDIAN or most > MOST_FOR_NINE_IN_TEN)
