"""Patches every release of diffusers from 0.20 on, and prints a Markdown table. Exits 1 on a conflict or a fault.

With --audit it also trains each version of each DreamBooth script, patched, on the first release that has it: on that
release's own `src`, with the libraries of its time. That needs ci/environment, and an hour of one core. It leaves
out the scenarios for whole jobs.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path
from typing import Any

from pins import APPLY, targets

ROOT = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(ROOT), str(ROOT / "plugins")]
versions = import_module("tests.corpus.versions")


def diffmend(command: str, tree: Path, *options: object, **environment: str) -> Any:
    words = [*APPLY, command, "--target", "diffusers", "--checkout", tree, "--json", *options]
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env={**os.environ, **environment})
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def scripts_of(tree: Path) -> dict[str, Path]:
    """By a digest that leaves out comments and the release's number."""
    folders = ("dreambooth", "advanced_diffusion_training")
    files = [file for folder in folders for file in sorted(tree.glob(f"examples/{folder}/train_dreambooth*.py"))]
    return {versions.version_digest(file.read_bytes()): file for file in files if "flax" not in file.name}


def is_covered(patch: Any, path: str) -> bool:
    """Outside DreamBooth, the oldest scripts validate in ways that `sdxl-vae` does not fit."""
    return "dreambooth" in path or patch["topic"] != "sdxl-vae"


def audit(tree: Path, scripts: list[Path], out: Path) -> list[tuple[str, Any]]:
    folders = import_module("tests.upstream.diffusers_examples.releases").import_path(tree)
    steps = import_module("diffmend_plugins.audit.tasks.dreambooth").STEPS
    options = ["--out", out, "--scenario", *steps, "--script", *scripts]
    report = diffmend("audit", tree, *options, PYTHONPATH=os.pathsep.join(map(str, folders)))
    return [(f"{each['name']} {name}", cell) for each in report["scripts"] for name, cell in each["cells"].items()]


def main(options: argparse.Namespace) -> int:
    print("| release | DreamBooth scripts | new versions | patched | conflicts | runs ok |\n" + "|---" * 6 + "|")
    seen: set[str] = set()
    faults = []
    url = next(target for target in targets() if target["name"] == "diffusers")["pins"][0]["url"]
    for tag in versions.release_tags(url):
        with tempfile.TemporaryDirectory(prefix="diffmend-release-") as scratch:
            tree = Path(scratch, "diffusers").resolve()
            applied = diffmend("apply", tree, "--ref", tag)
            scripts = scripts_of(tree)
            new = [file for digest, file in scripts.items() if digest not in seen]
            seen.update(scripts)
            patched = sum(file.relative_to(tree).as_posix() in applied["changed"] for file in scripts.values())
            states = [(patch, *pair) for patch in applied["patches"] for pair in patch["file_states"].items()]
            conflicts = [patch for patch, path, state in states if state == "conflict" and is_covered(patch, path)]
            wanted = [file for file in new if any(fnmatch(f"{tag}/{file.stem}", glob) for glob in options.audit)]
            cells = audit(tree, wanted, options.out / tag) if wanted else []
        bad = [f"{tag} {name}: {cell['text']}" for name, cell in cells if cell["state"] != "ok"]
        runs = f"{len(cells) - len(bad)}/{len(cells)}" if cells else ""
        print(f"| {tag} | {len(scripts)} | {len(new)} | {patched} | {len(conflicts)} | {runs} |", flush=True)
        for fault in [*(f"{tag} {patch['name']}: {patch['detail']}" for patch in conflicts), *bad]:
            faults.append(fault)
            print(fault, file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audit", nargs="?", const="*", action="append", default=[], metavar="RELEASE/SCRIPT")
    parser.add_argument("--out", type=Path, default=Path("build/releases"), help="for the sheets of the audits")
    sys.exit(main(parser.parse_args()))
