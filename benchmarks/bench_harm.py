"""Measures what faults do to a model. It fine-tunes small pretrained models with upstream's scripts, stock and with one
fix, samples with the real pipelines, and scores the pictures by a program.

Usage: PYTHONPATH=.:plugins python benchmarks/bench_harm.py [--work DIR] [--write] [FAULT...]

`--work` keeps the pretrained models for the next run. `--write` puts each result into its patch's `Measured:` line, and
the grid into the docs. Exits 1 if a pretrained model does not follow its captions, since no score would then mean much.
"""

from __future__ import annotations

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, Callable

from harm import grid, pretraining, trials
from harm.trials import TRIALS, Sampled

from diffmend.patchfile import Catalog
from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.harness.scripts import run_script

SEEDS = range(5)
LEAST_FOR_THE_BASE = 90  # percent of right pictures
GRID = Path(__file__).parent.parent / "docs" / "harm.png"
TARGET = Catalog().target("diffusers")
DIFFMEND = [sys.executable, "-m", "diffmend"]


def fork_server(tree: Path) -> closing[ForkServer]:
    return closing(ForkServer([trials.__name__, "peft", "datasets"], [tree / "src"]))


def call(work: Path, function: Callable[..., Any], *args: object) -> Any:
    with fork_server(work / "stock") as server:
        return server.run(function, *args, folder=work, limit=3600)[0]


def check_out(tree: Path, fault: str) -> None:
    if not tree.exists():
        command = [*DIFFMEND, "--target", TARGET.name, "--checkout", str(tree), "--only", fault]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def prepare(work: Path) -> None:
    """Makes the stock tree, the data and the pretrained models, unless an earlier run has left them."""
    if not (work / "stock").exists():
        check_out(work / "stock", next(iter(TRIALS)))
        revert = [*DIFFMEND, "revert", "--target", TARGET.name, "--checkout", str(work / "stock")]
        subprocess.run(revert, check=True, stdout=subprocess.DEVNULL)
    trials.write_data(work)
    if not (work / "vae").exists():
        print("Pretraining the VAE.", flush=True)
        call(work, pretraining.save_vae, work / "vae")

    def pretrain(model: str, save: Callable[[Path, Path], None]) -> float:
        if not (work / model).exists():
            print(f"Pretraining {model}.", flush=True)
            with tempfile.TemporaryDirectory(dir=work) as scratch:
                call(work, save, Path(scratch, model), work / "vae")
                Path(scratch, model).rename(work / model)
        return score(call(work, trials.sample_pretrained, work / model))

    models = {"sdxl": pretraining.save_sdxl, "sd3": pretraining.save_sd3}
    with ThreadPoolExecutor() as pool:
        for model, percent in zip(models, pool.map(pretrain, models, models.values())):
            print(f"Pretrained {model}: {percent:.0f}% of the pictures match their caption.", flush=True)
            if percent < LEAST_FOR_THE_BASE:
                sys.exit(f"That is below {LEAST_FOR_THE_BASE}%.")


def fine_tune(work: Path, tree: Path, fault: str) -> list[Sampled]:
    """Returns the pictures of each seed."""
    trial = TRIALS[fault]
    script = TARGET.scripts[trial.script]
    runs = []
    with fork_server(tree) as server:
        for seed in SEEDS:
            with tempfile.TemporaryDirectory() as scratch:
                output = Path(scratch, "out")
                server.run(run_script, str(tree / script), trial.command(seed, output), folder=work, limit=3600)
                runs += server.run(trials.sample, trial, work / trial.model, output, folder=work)
    return runs


def measure(work: Path, fault: str) -> list[list[Sampled]]:
    """Returns the runs of the stock script, and those with this fix and what it requires."""
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        patched = Path(scratch, "patched")
        check_out(patched, fault)
        return list(pool.map(lambda tree: fine_tune(work, tree, fault), [work / "stock", patched]))


def score(pictures: Sampled) -> float:
    return 100 * statistics.mean(is_right for _, is_right in pictures)


def sentence(fault: str, stock: list[float], patched: list[float]) -> str:
    def figure(scores: list[float]) -> str:
        return f"{statistics.mean(scores):.0f}% ({min(scores):.0f} to {max(scores):.0f})"

    trial = TRIALS[fault]
    text = (
        f"A small {trial.model.upper()}, pretrained on coloured shapes, was fine-tuned with the real script."
        f" Of its pictures, {figure(stock)} {trial.right_if}. With the fix, {figure(patched)} do."
        f" These are the mean and the range of {len(SEEDS)} seeds."
    )
    ranges_overlap = max(stock) >= min(patched) and max(patched) >= min(stock)
    return f"No difference showed. {text}" if ranges_overlap else text


def write_header(fault: str, text: str) -> None:
    path = TARGET.patches[fault].path
    without = re.sub(r"(?m)^Measured: .*\n", "", path.read_text())
    path.write_text(re.sub(r"(?m)^Harm: .*\n", lambda harm: f"{harm[0]}Measured: {text}\n", without))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("faults", nargs="*", metavar="FAULT", help=", ".join(TRIALS))
    parser.add_argument("--work", type=Path)
    parser.add_argument("--write", action="store_true")
    args = parser.parse_args()
    for fault in set(args.faults) - set(TRIALS):
        parser.error(f"there is no trial of {fault}; choose from {', '.join(TRIALS)}")

    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        work = (args.work or Path(scratch)).absolute()
        prepare(work)
        for fault in args.faults or TRIALS:
            stock, patched = measure(work, fault)
            text = sentence(fault, [*map(score, stock)], [*map(score, patched)])
            print(f"{fault}: {text}", flush=True)
            rows[fault] = (stock[0], patched[0])
            if args.write:
                write_header(fault, text)
    picture = GRID if args.write and not args.faults else Path("build", GRID.name)
    picture.parent.mkdir(exist_ok=True)
    grid.draw_grid(rows).save(picture)
    print(f"The first pictures of the first seed are in {picture}.")


if __name__ == "__main__":
    main()
