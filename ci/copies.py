"""Scans, patches and reverts the public copies in copies.tsv, and prints those that are not fine, then the totals.

Exits 1 if fewer than seven in ten DreamBooth copies are patched without a conflict, or if any copy is misrecognised or
broken. No copy is run or imported, so whether a patch is right for a copy takes reading the diffs of --out.

The origins are model-labelled. The `listed` copies were known when the fixes were written; the `further` ones were
chosen later, before diffmend was tried on them. The `families` are copies of the other scripts that have half or
more of upstream's lines. A copy of a trainer that diffmend does not cover must not be taken for one that it does.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from pins import APPLY

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from diffmend.patchfile import Catalog

COVERED = Catalog().target("diffusers").paths
LEAST_FINE = 0.7
GROUPS = ("DreamBooth", "other families", "other trainers")
STATES = ("fine", "conflict", "unrecognised", "misrecognised", "broken")


def fetch(repository: str, commit: str, path: str, folder: Path) -> bool:
    """Only this file is transferred, unless it declares no flags. Then the modules that may do so come with it."""

    def git(*words: str) -> bool:
        no_prompt = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}  # GitHub answers a deleted repository with a login
        return subprocess.run(["git", *words], cwd=folder, capture_output=True, env=no_prompt).returncode == 0

    git("init", "--template=")
    git("remote", "add", "origin", f"https://github.com/{repository}")
    git("fetch", "--depth=1", "--no-tags", "--filter=blob:none", "origin", commit)
    if not git("checkout", commit, "--", path):
        return False
    if b"add_argument(" not in (folder / path).read_bytes():
        git("checkout", commit, "--", Path(path).with_name("*.py").as_posix())
    shutil.rmtree(folder / ".git")
    return True


def diffmend(file: Path, *words: str) -> Any:
    """The command's JSON, which is empty if it does not recognise the file."""
    done = subprocess.run([*APPLY, *words, "--json"], cwd=file.parent, capture_output=True, text=True)
    if done.returncode == 2 and "cannot tell which file" in done.stderr:
        return {}
    if not done.stdout:
        raise RuntimeError(f"{words[0]} failed: {done.stderr.strip()}")
    return json.loads(done.stdout)


def undefined_names(text: bytes) -> Counter[str]:
    words = ["ruff", "check", "--isolated", "--ignore-noqa", "--select=F821", "--output-format=json", "-"]
    return Counter(
        each["message"] for each in json.loads(subprocess.run(words, input=text, capture_output=True).stdout)
    )


def group_of(origin: str) -> str:
    if origin not in COVERED:
        return "other trainers"
    return "DreamBooth" if "/train_dreambooth" in origin else "other families"


def judge(file: Path, origin: str, diff: Path | None) -> tuple[str, str]:
    """One of STATES, and why."""
    before, where = file.read_bytes(), ("--target", "diffusers", "--file", file.name)
    scanned = diffmend(file, "scan", file.name)
    if diff and (shown := diffmend(file, "diff", *where).get("diff")):
        diff.parent.mkdir(parents=True, exist_ok=True)
        diff.write_text(shown, encoding="utf-8")
    applied = diffmend(file, "apply", *where)
    taken = {"scan": next((each["origin"] for each in scanned["scripts"]), None), "apply": applied.get("origin")}
    for command, found in taken.items():
        if found not in (origin, None):
            return "misrecognised", f"{command} takes it for {found}"
    after = file.read_bytes()
    if after != before:
        compile(after, file.name, "exec", dont_inherit=True)
        if names := undefined_names(after) - undefined_names(before):
            return "broken", "; ".join(names)
        diffmend(file, "revert", *where)
        if file.read_bytes() != before:
            return "broken", "revert does not give the bytes back"
    if unknown_to := [command for command, found in taken.items() if not found]:
        return ("unrecognised", f"by {' and '.join(unknown_to)}") if origin in COVERED else ("fine", "")
    conflicts = [f"{each['name']}: {each['detail']}" for each in applied["patches"] if each["state"] == "conflict"]
    return ("conflict", "; ".join(conflicts)) if conflicts else ("fine", "")


def main(out: Path | None) -> int:
    totals: dict[str, Counter[str]] = {name: Counter() for name in GROUPS}
    for row in csv.DictReader(Path(__file__).with_suffix(".tsv").read_text().splitlines(), delimiter="\t"):
        name = f"{row['set']} {row['repository']} {row['path']}"
        with tempfile.TemporaryDirectory(prefix="diffmend-copy-") as scratch:
            if not fetch(row["repository"], row["commit"], row["path"], Path(scratch)):
                print(f"{name}: cannot be fetched, and is not counted", flush=True)
                continue
            file = Path(scratch, row["path"])
            diff = out / row["repository"].replace("/", "+") / f"{file.stem}.diff" if out else None
            try:
                state, why = judge(file, row["origin"], diff)
            except (RuntimeError, SyntaxError) as error:
                state, why = "broken", str(error)
        if state != "fine":
            print(f"{name}: {state}: {' '.join(why.split())}", flush=True)
        totals[group_of(row["origin"])][state] += 1
    print(f"\n| copies | all | {' | '.join(STATES)} | share fine |\n" + "|---" * (len(STATES) + 3) + "|")
    shares = {group: counts["fine"] / max(counts.total(), 1) for group, counts in totals.items()}
    for group, counts in totals.items():
        cells = " | ".join(str(counts[state]) for state in STATES)
        print(f"| {group} | {counts.total()} | {cells} | {shares[group]:.0%} |")
    wrong = any(counts["misrecognised"] or counts["broken"] for counts in totals.values())
    return int(wrong or shares["DreamBooth"] < LEAST_FINE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, metavar="DIR", help="write each copy's diff there")
    sys.exit(main(parser.parse_args().out))
