"""Times a training step of the Qwen-Image script, and counts what the caption caches cost, stock against patched.

Exits 1 if the patches add more than 1% to a step, and more than its noise, or any encoder pass or cached byte.

Usage: PYTHONPATH=.:plugins python benchmarks/bench_step.py

The model is tiny, so the added lines weigh far more than they would on a real one.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Callable, NamedTuple

from accelerate import Accelerator

from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.forked import train
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS, data_flags
from diffmend_plugins.harness.costs import Costs, watch_costs
from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.spying import after
from diffmend_plugins.tiny.qwen_image import save_pipeline
from diffmend_plugins.tracer.data import TracerData

SCRIPT = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"
APPLY = [sys.executable, "-m", "diffmend", "--target", "diffusers"]
CACHING = ("flux2", "krea2", "ideogram4", "flux_kontext")
ROUNDS, EPOCHS, MOST = 9, 15, 1.01
# Runs that the stock script gets through. Together they reach every changed line of the training loop.
RUNS = {
    ("report", "one prompt"): ("", ["--train_batch_size", 1]),
    ("report", "captions, cached"): ("uneven", ["--train_batch_size", 2, "--cache_latents"]),
    ("v0.40.0", "one prompt"): ("", ["--train_batch_size", 2]),
}


def step_times(script: str, flags: list[object]) -> list[float]:
    stamps: list[float] = []
    after(Accelerator, "backward", lambda *_: stamps.append(time.thread_time()))
    run_script(script, flags)
    return [later - earlier for earlier, later in zip(stamps, stamps[1:])]


class Race(NamedTuple):
    seconds: float  # of the old step
    ratio: float
    noise: float  # how far two series of the old step lie apart

    @property
    def is_within(self) -> bool:
        return self.ratio <= max(MOST, 1 + self.noise)

    def __str__(self) -> str:
        return f"{self.seconds * 1000:5.1f} ms   patched {self.ratio:.3f} x   noise {self.noise:.3f}"


def race(run: Callable[[Path, int], list[float]], old: Path, new: Path, rounds: int) -> Race:
    """The old step, the new one and the old one again take turns."""
    times: list[list[float]] = [[], [], []]
    for turn in range(3 * rounds):
        side = (turn + turn // 3) % 3
        times[side] += run(new if side == 1 else old, turn)
    # Noise only ever adds time, so a low quantile is steadier than the median.
    base, other, again = (statistics.quantiles(own, n=20)[0] for own in times)
    return Race(base, 2 * other / (base + again), abs(again / base - 1))


def ratio(pin: str, captions: str, flags: list[object], scratch: Path) -> Race:
    from bench_step import step_times  # a job must be importable by name

    tree, stock = scratch / "tree", scratch / "stock.py"
    subprocess.run([*APPLY, "--checkout", str(tree), "--pin", pin], check=True, capture_output=True)
    stock.write_bytes(subprocess.check_output(["git", "-C", str(tree), "show", f"HEAD:{SCRIPT}"]))
    flags = [*flags, *data_flags(TracerData(scratch / "data", 4, captions=captions, size=32).write()), "--seed", 0]
    flags += [
        "--pretrained_model_name_or_path",
        scratch / "model",
        "--output_dir",
        scratch / "out",
        "--num_train_epochs",
        EPOCHS,
    ]
    with closing(ForkServer(["bench_step", "peft", "datasets"], [tree / "src"])) as server:
        server.run(save_pipeline, scratch / "model", folder=scratch)
        return race(
            lambda script, _: server.run(step_times, str(script), flags, folder=scratch)[0],
            stock,
            tree / SCRIPT,
            ROUNDS,
        )


def costs_of(script: str, flags: list[object], scratch: Path) -> Costs:
    costs = watch_costs()
    train(script, flags, scratch)
    return costs


def caches_cost_no_more(scratch: Path) -> bool:
    """With 4 captioned images and 24 class images. Stock trains on 4 of those, with the same 5 captions."""
    from bench_step import costs_of

    tree, is_within = scratch / "tree", True
    subprocess.run([*APPLY, "--checkout", str(tree)], check=True, capture_output=True)
    paths = [f"examples/dreambooth/train_dreambooth_lora_{name}.py" for name in CACHING]
    scenario = SCENARIOS["prior1"]._replace(images=4, class_images=24, captions=True)
    with closing(Auditor(paths, [tree / "src"], scratch / "audit")) as auditor:
        for name, path in zip(CACHING, paths):
            (scratch / "stock.py").write_bytes(subprocess.check_output(["git", "-C", tree, "show", f"HEAD:{path}"]))
            found = []
            for script in (scratch / "stock.py", tree / path):
                with auditor.prepared(auditor.subject(script, path), scenario, epochs=1) as (_, flags, _):
                    found += auditor.server.run(costs_of, str(script), flags, auditor.scratch, folder=scratch)
            stock, patched = found
            print(
                f"{name:13} encoder passes: stock {stock.encoder_passes}, patched {patched.encoder_passes}   "
                f"cached bytes: patched {patched.cached_bytes / stock.cached_bytes:.2f} x"
            )
            is_within &= patched.encoder_passes <= stock.encoder_passes and patched.cached_bytes <= stock.cached_bytes
    return is_within


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        is_thrifty = caches_cost_no_more(Path(temporary).resolve())
    races = []
    for (label, name), (kind, options) in RUNS.items():
        with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
            races.append(ratio(label, kind, options, Path(temporary)))
        print(f"{label:8} {name:18} stock {races[-1]}")
    sys.exit(0 if is_thrifty and all(each.is_within for each in races) else "a limit was missed")
