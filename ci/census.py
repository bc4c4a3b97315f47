"""Audits every DreamBooth script before and after `apply`, and prints the tables of the docs.

Exits 1 unless the patched scripts are all clean, each stock fault names a cure, each sound run keeps its weights,
and, without options, the docs have these tables.
Usage: python ci/census.py [OUT [OPTION]...]     where an option, such as --ref v0.39.0, goes to `apply`
"""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Iterable

from pins import APPLY

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "plugins"))
from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from diffmend_plugins.audit.tasks.dreambooth_jobs import SCENARIOS as JOBS

ROOT = Path(__file__).resolve().parent.parent
Report = dict[str, Any]
# Where stock leaves a fifth image out, there is no sound run to compare with, but there is with four.
DIVISIBLE = ("plain", "captions", "cache")
# Its latent cache was sound, but froze a shuffle that every other run draws anew.
MAY_CHANGE = {"lora_hidream cache"}
# These had a fault that their scenario does not look for: CLIP's embeddings counted in the norm that is clipped.
MAY_CHANGE |= {"lora_flux enc+cap", "lora_flux r+enc", "lora_flux_kontext r+enc"}
MAY_CHANGE |= {"lora_flux_advanced enc", "lora_flux_advanced r+enc"}
PAGES: dict[str, Iterable[str]] = {"docs/dreambooth.md": SCENARIOS, "docs/dreambooth-jobs.md": JOBS}


def diffmend(command: str, tree: Path, *options: object) -> Report:
    words = [*APPLY, command, "--target", "diffusers", "--checkout", tree, "--json", *options]
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True)
    if done.returncode > (command == "audit"):
        sys.exit(f"{command} failed in {tree}")
    report: Report = json.loads(done.stdout)
    return report


def cells_of(report: Report) -> dict[tuple[str, str], Any]:
    return {(script["name"], name): cell for script in report["scripts"] for name, cell in script["cells"].items()}


def compare_weights(scripts: list[Any], stock: Path, patched: Path, applied: Report) -> dict[str, bool]:
    """For each sound stock run of a script that was patched, whether it kept its weights."""
    results = {}
    files = [each["file"] for each in scripts]
    with tempfile.TemporaryDirectory() as scratch, closing(Auditor(files, [stock / "src"], Path(scratch))) as auditor:
        for script in scripts:
            path = Path(script["file"]).relative_to(stock)
            before, after = (auditor.subject(tree / path) for tree in (stock, patched))
            for name, cell in script["cells"].items() if path.as_posix() in applied["changed"] else ():
                scenario = SCENARIOS.get(name)
                if not scenario:
                    continue
                if name in DIVISIBLE and cell["unused"] and not cell["mispaired"]:
                    scenario = scenario._replace(images=4)
                    cell = auditor.cell(before, scenario)
                if cell["state"] == "ok":
                    weights = auditor.weights(before, scenario)
                    results[f"{script['name']} {name}"] = bool(weights) and weights == auditor.weights(after, scenario)
    return results


def table(before: Report, after: Report, names: list[str]) -> str:
    patched = cells_of(after)
    rows = [["before", *names, "ok after"], ["---"] * (len(names) + 2)]
    for script in before["scripts"]:
        own = [cell["state"] for (name, key), cell in patched.items() if name == script["name"] and key in names]
        marks = [script["cells"].get(name, {"mark": ""})["mark"] for name in names]
        rows.append([f"`{script['name']}`", *marks, f"{own.count('ok')}/{len(own)}"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(out: Path, options: list[str], scratch: Path) -> list[str]:
    stock, patched = scratch / "stock", scratch / "patched"
    applied = diffmend("apply", patched, *options)
    shutil.copytree(patched, stock)
    diffmend("revert", stock)
    before, after = (diffmend("audit", tree, "--pretend-gpu", "--out", out / tree.name) for tree in (stock, patched))
    for tree, report in ((stock, before), (patched, after)):
        (out / tree.name / "audit.json").write_text(json.dumps(report))
    tables = {page: table(before, after, list(names)) for page, names in PAGES.items()}
    print(*tables.values(), sep="\n\n")
    print(f"\nBefore: {before['totals']}\n\nAfter: {after['totals']}\n", flush=True)
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda n: compare_weights(before["scripts"][n::2], stock, patched, applied), (0, 1))
        runs = {name: is_same for half in halves for name, is_same in half.items()}
    changed = [name for name, is_same in runs.items() if not is_same]
    print(f"{len(runs) - len(changed)} of {len(runs)} sound runs keep their weights. Changed: {changed}")
    stale = [page for page, text in tables.items() if not options and text not in (ROOT / page).read_text("utf-8")]
    return [
        *(f"{page} has another table, and the conditions are tested on that" for page in stale),
        *(f"{key}: {cell['text']}, once patched" for key, cell in cells_of(after).items() if cell["state"] != "ok"),
        *(
            f"{key} names no cure"
            for key, cell in cells_of(before).items()
            if cell["state"] != "ok" and not cell["cures"]
        ),
        *(f"{name} was sound, and its weights changed" for name in changed if name not in MAY_CHANGE),
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-census-") as temporary:
        faults = main(Path(*sys.argv[1:2] or ["build/census"]), sys.argv[2:], Path(temporary).resolve())
    sys.exit("\n".join(faults) or 0)
