"""Audits the scripts of diffusers before and after `apply`, and prints the tables of the docs.

Exits 1 unless the patched scripts are all clean, each stock fault names a cure, each sound run keeps its weights,
and, without options, the docs have these tables.
Usage: python ci/census.py [OUT [--part dreambooth|families] [OPTION]...]
where an option, such as --ref v0.39.0, goes to `apply`
"""

from __future__ import annotations

import argparse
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
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.tasks import JobScenario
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
# And these drop captions in a faulty way, which only `dropout` looks for.
MAY_CHANGE |= {"train_control_flux readme", "train_text_to_image_sdxl readme"}
# Without a seed, `rank-order` gives these another random order.
MAY_CHANGE |= {"train_controlnet_flux ranks", "train_controlnet_sdxl ranks", "train_t2i_adapter_sdxl ranks"}
# The first two mend a fault of every run that few scenarios look for. With the last, torch multiplies in another order.
# Weights are compared without them.
IN_EVERY_RUN = ("encoder-layers", "special-tokens", "frozen-unet")
# The same holds for SD3 ControlNet's control image, but there only the jobs can be ok.
ALWAYS_CHANGES = "train_controlnet_sd3"
FAMILIES = ("controlnet", "text_to_image", "instruct_pix2pix", "flux-control", "textual_inversion", "t2i_adapter")
PARTS = {"dreambooth": ("dreambooth", "advanced_diffusion_training"), "families": FAMILIES}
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
                scenario: Any = scenarios_of(path.name)[name]
                if isinstance(scenario, JobScenario):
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


def family_tables(before: Report, after: Report) -> str:
    """One row a family, and then one a script, since most of the scenarios are some scripts' alone."""
    totals = [["family", "runs", "ok before", "crash", "silent fault", "ok after"], ["---"] * 6]
    faults = [["script", "before: each mark, with its scenarios", "ok after"], ["---"] * 3]
    patched = {script["name"]: [cell["state"] for cell in script["cells"].values()] for script in after["scripts"]}
    for family in (*FAMILIES, "all"):
        own = [each for each in before["scripts"] if family in (Path(each["file"]).parent.name, "all")]
        states = [cell["state"] for script in own for cell in script["cells"].values()]
        mended = sum(patched[script["name"]].count("ok") for script in own)
        totals.append([family, *map(str, [len(states), *map(states.count, ("ok", "crash", "fault")), mended])])
        for script in own if family != "all" else ():
            marks: dict[str, list[str]] = {}
            for name, cell in script["cells"].items():
                marks.setdefault(cell["mark"], []).append(name)
            told = "; ".join(f"**{mark}** {' '.join(names)}" for mark, names in marks.items() if mark != "ok")
            states = patched[script["name"]]
            faults.append([f"`{script['name']}`", told, f"{states.count('ok')}/{len(states)}"])
    return "\n\n".join("\n".join(f"| {' | '.join(row)} |" for row in rows) for rows in (totals, faults))


def main(out: Path, part: str, options: list[str], scratch: Path) -> list[str]:
    stock, patched, kept = scratch / "stock", scratch / "patched", scratch / "kept"
    applied = diffmend("apply", patched, *options)
    for tree, leaving in ((stock, ()), (kept, ("--only", *IN_EVERY_RUN))):
        shutil.copytree(patched, tree)
        diffmend("revert", tree, *leaving)
    files = [file for folder in PARTS[part] for file in sorted(stock.glob(f"examples/{folder}/t*.py"))]
    chosen = [file.stem for file in files if not file.stem.startswith("test") and "flax" not in file.stem]
    audit = ("--pretend-gpu", "--script", *chosen, "--out")
    after, before = (diffmend("audit", tree, *audit, out / tree.name) for tree in (patched, stock))
    for tree, report in ((stock, before), (patched, after)):
        (out / tree.name / "audit.json").write_text(json.dumps(report))
    tables = {page: table(before, after, list(names)) for page, names in PAGES.items()}
    tables = tables if part == "dreambooth" else {"docs/families.md": family_tables(before, after)}
    print(*tables.values(), sep="\n\n")
    print(f"\nBefore: {before['totals']}\n\nAfter: {after['totals']}\n", flush=True)
    with ThreadPoolExecutor() as pool:
        halves = pool.map(lambda n: compare_weights(before["scripts"][n::2], stock, kept, applied), (0, 1))
        runs = {name: is_same for half in halves for name, is_same in half.items()}
    for (script, name), cell in cells_of(before).items() if part == "families" else ():
        if cell["state"] == "ok" and cell["saved"] and script != ALWAYS_CHANGES:
            runs[f"{script} {name}"] = cell["saved"] == cells_of(after)[script, name]["saved"]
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS)
    own, rest = parser.parse_known_args(sys.argv[2:])
    faults = []
    for part in [own.part] if own.part else PARTS:
        with tempfile.TemporaryDirectory(prefix="diffmend-census-") as temporary:
            faults += main(Path(*sys.argv[1:2] or ["build/census"], part), part, rest, Path(temporary).resolve())
    sys.exit("\n".join(faults) or 0)
