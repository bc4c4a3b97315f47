"""Audits the scripts of diffusers before and after `apply`.

Without options it writes the results into patches/diffusers/census.json; run `python tools/tables.py` after it.
Exits 1 unless the patched scripts are all clean, each stock fault names a cure, and each sound run keeps its weights.
Usage: python ci/census.py [OUT [--part PART] [--script GLOB...] [--stale] [--scenario NAME...] [--patched] [OPTION]...]
where an option, such as --ref v0.39.0, goes to `apply`. The scripts and scenarios that are left out keep their results.
--stale takes the scripts whose patched text is not the one that their results are about.
--patched audits the patched scripts alone, which takes less than half as long, and records nothing.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pins import APPLY

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "plugins"))
from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.discovery import scenarios_of
from tools.census_file import Report, census, digest_of, record

# Where stock leaves a fifth image out, there is no sound run to compare with, but there is with four.
DIVISIBLE = ("plain", "captions", "cache")
# Its latent cache was sound, but froze a shuffle that every other run draws anew.
MAY_CHANGE = {"lora_hidream cache"}
# These had a fault that their scenario does not look for: CLIP's embeddings counted in the norm that is clipped.
MAY_CHANGE |= {"lora_flux enc+cap", "lora_flux r+enc", "lora_flux_kontext r+enc"}
MAY_CHANGE |= {"lora_flux_advanced enc", "lora_flux_advanced r+enc"}
# This one ignored the --max_sequence_length that the tiny model is given.
MAY_CHANGE |= {"flux r+enc"}
# And these drop captions in a faulty way, which only `dropout` looks for.
MAY_CHANGE |= {"train_control_flux readme", "train_text_to_image_sdxl readme"}
# Without a seed, `rank-order` gives these another random order.
MAY_CHANGE |= {"train_controlnet_flux ranks", "train_controlnet_sdxl ranks", "train_t2i_adapter_sdxl ranks"}
# This one saves its LoRA under other names, and clips its gradient, which only jobs look for.
MAY_CHANGE |= {"train_lcm_distill_lora_sdxl plain", "train_lcm_distill_lora_sdxl few"}
# These have an epoch of an odd number of steps, share a mask among batches, or lose a text encoder that they trained.
MAY_CHANGE |= {"train_vqgan plain", "train_vqgan few", "train_vqgan centre", "train_llada2 readme"}
MAY_CHANGE |= {"train_amused enc", "train_amused r+enc"}
# These mend a fault of every run that few scenarios look for, but with the last, torch multiplies in another order.
# The weights of a scenario of steps are compared without them.
IN_EVERY_RUN = ("encoder-layers", "special-tokens", "sana-instruction", "cached-seed", "frozen-unet")
# The jobs of the patched script are compared as they are. These have such a fault: the control image, and the cache.
ALWAYS_CHANGES = ("train_controlnet_sd3", "train_text_to_image_sdxl")
FAMILIES = ["controlnet", "text_to_image", "instruct_pix2pix", "flux-control", "textual_inversion", "t2i_adapter"]
FAMILIES += ["cogview4-control", "cogvideo", "cosmos", "consistency_distillation", "custom_diffusion"]
FAMILIES += ["unconditional_image_generation", "kandinsky2_2/text_to_image", "amused", "vqgan", "discrete_diffusion"]
PARTS = {"dreambooth": ["dreambooth", "advanced_diffusion_training"], "families": FAMILIES}


def diffmend(command: str, tree: Path, *options: object) -> Report:
    words = [*APPLY, command, "--target", "diffusers", "--checkout", tree, "--json", *options]
    done = subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True)
    allowed = (0, 1) if command == "audit" else (0,)  # 1 says that it found a fault
    if done.returncode not in allowed:
        sys.exit(f"{command} failed in {tree}")
    report: Report = json.loads(done.stdout)
    return report


def cells_of(report: Report) -> dict[tuple[str, str], Any]:
    cells = {}
    for script in report["scripts"]:
        for scenario, cell in script["cells"].items():
            cells[script["name"], scenario] = cell
    return cells


def without_clip_level(weights: dict[str, str]) -> list[tuple[str, str]]:
    """From transformers 5.6 on, a stock script saves names without `text_model`, and `clip-names` puts it back."""
    return sorted((re.sub(r"text_model[._]", "", name), digest) for name, digest in weights.items())


def compare_weights(scripts: list[Any], stock: Path, patched: Path, applied: Report) -> dict[str, bool]:
    """For each sound stock run of a script that was patched, whether it kept its weights."""
    results = {}
    files = [each["file"] for each in scripts]
    with tempfile.TemporaryDirectory() as scratch, closing(Auditor(files, [stock / "src"], Path(scratch))) as auditor:
        for script in scripts:
            path = Path(script["file"]).relative_to(stock)
            if path.as_posix() not in applied["changed"]:
                continue
            before, after = (auditor.subject(tree / path) for tree in (stock, patched))
            for name, cell in script["cells"].items():
                scenario = scenarios_of(path.name)[name]
                if scenario.is_job:
                    continue
                if name in DIVISIBLE and cell["unused"] and not cell["mispaired"]:
                    scenario = scenario._replace(images=4)
                    cell = auditor.cell(before, scenario)
                if cell["state"] == "ok":
                    old, new = (without_clip_level(auditor.weights(each, scenario)) for each in (before, after))
                    results[f"{script['name']} {name}"] = bool(old) and old == new
    return results


def adds_rounded_noise(script: str, name: str) -> bool:
    """Whether the job has the fault of `noise-precision`, which only the scenarios `ends` look for."""
    run = scenarios_of(script)[name].run
    is_half = run and "16" in f"{run.launcher_precision} {run.switches}"
    return bool(is_half) and not any(name in script for name in ("flux", "controlnet", "cosmos"))


def compare_saved(before: Report, after: Report) -> dict[str, bool]:
    """For each sound stock job, whether the patched script saved the same files."""
    patched_cells = cells_of(after)
    results = {}
    for (script, name), cell in cells_of(before).items():
        if (
            cell["state"] == "ok"
            and cell["saved"]
            and script not in ALWAYS_CHANGES
            and not adds_rounded_noise(script, name)
        ):
            results[f"{script} {name}"] = cell["saved"] == patched_cells[script, name]["saved"]
    return results


def scripts_of(part: str, patched: Path, asked: argparse.Namespace) -> list[str]:
    measured = {script.get("digest") for script in census()["scripts"].values()} if asked.stale else set()
    names = []
    for folder in PARTS[part]:
        for file in sorted(patched.glob(f"examples/{folder}/t*.py")):
            is_trainer = not file.stem.startswith("test") and "flax" not in file.stem
            is_asked_for = any(fnmatch(file.stem, pattern) for pattern in asked.script)
            if is_trainer and is_asked_for and digest_of(file) not in measured:
                names.append(file.stem)
    return names


def audited(tree: Path, out: Path, scripts: list[str], scenarios: list[str]) -> Report:
    chosen = ["--scenario", *scenarios] if scenarios else []
    folder = out / tree.name
    report = diffmend("audit", tree, "--pretend-gpu", "--script", *scripts, *chosen, "--out", folder)
    (folder / "audit.json").write_text(json.dumps(report))
    print(f"{out.name}, {tree.name}: {report['totals']}", flush=True)
    return report


def faults_left(after: Report) -> list[str]:
    return [f"{key}: {cell['text']}, once patched" for key, cell in cells_of(after).items() if cell["state"] != "ok"]


def complaints(before: Report, after: Report, changed: list[str]) -> list[str]:
    found = faults_left(after)
    for key, cell in cells_of(before).items():
        if cell["state"] != "ok" and not cell["cures"]:
            found.append(f"{key} names no cure")
    return found + [f"{name} was sound, and its weights changed" for name in changed if name not in MAY_CHANGE]


def take(part: str, out: Path, asked: argparse.Namespace, options: list[str], scratch: Path) -> list[str]:
    """Take the census of one part, and return what is wrong."""
    stock, patched, kept = scratch / "stock", scratch / "patched", scratch / "kept"
    applied = diffmend("apply", patched, *options)
    scripts = scripts_of(part, patched, asked)
    if not scripts:
        print(f"{part}: no script to audit")
        return []
    after = audited(patched, out, scripts, asked.scenario)
    if asked.patched:
        return faults_left(after)

    for tree, leaving in ((stock, ()), (kept, ("--only", *IN_EVERY_RUN))):
        shutil.copytree(patched, tree)
        diffmend("revert", tree, *leaving)
    before = audited(stock, out, scripts, asked.scenario)
    keeps_weights = compare_saved(before, after) if part == "families" else {}
    with ThreadPoolExecutor() as pool:
        for half in pool.map(lambda n: compare_weights(before["scripts"][n::2], stock, kept, applied), (0, 1)):
            keeps_weights.update(half)
    changed = [name for name, is_same in keeps_weights.items() if not is_same]
    print(
        f"{len(keeps_weights) - len(changed)} of {len(keeps_weights)} sound runs keep their weights. Changed: {changed}"
    )

    if not options:
        record(part, before, after, keeps_weights, is_whole=not asked.scenario)
    return complaints(before, after, changed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS)
    parser.add_argument("--script", nargs="+", default=["*"])
    parser.add_argument("--stale", action="store_true")
    parser.add_argument("--scenario", nargs="+", default=[])
    parser.add_argument("--patched", action="store_true")
    own, rest = parser.parse_known_args(sys.argv[2:])
    # ci/environment keeps DeepSpeed in a folder of its own.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), f"{sys.prefix}/deepspeed"]))
    out = Path(*sys.argv[1:2] or ["build/census"])
    faults = []
    for part in [own.part] if own.part else PARTS:
        with tempfile.TemporaryDirectory(prefix="diffmend-census-") as temporary:
            faults += take(part, out / part, own, rest, Path(temporary).resolve())
    sys.exit("\n".join(faults) or 0)
