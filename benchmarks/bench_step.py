"""Counts the work of a training step of the Qwen-Image script, and what the caption caches cost, stock against patched.

Exits 1 if the patches add more than 1% to a step, or any encoder pass or cached byte. The work is counted and not timed,
since the time of a step varies by far more than 1%.

Usage: PYTHONPATH=.:plugins python benchmarks/bench_step.py

The model is tiny, so the added lines weigh far more than they would on a real one.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator
from torch.utils._python_dispatch import TorchDispatchMode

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
EPOCHS, MOST = 15, 1.01
# Runs that the stock script gets through. Together they reach every changed line of the training loop.
RUNS = {
    ("report", "one prompt"): ("", ["--train_batch_size", 1]),
    ("report", "captions, cached"): ("uneven", ["--train_batch_size", 2, "--cache_latents"]),
    ("v0.40.0", "one prompt"): ("", ["--train_batch_size", 2]),
}


class Work(NamedTuple):
    """What torch does in one step, on average."""

    operations: float
    elements: float  # of the tensors that those operations return


class Counter(TorchDispatchMode):
    operations = 0
    elements = 0

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operation(*args, **(kwargs or {}))
        self.operations += 1
        if isinstance(result, torch.Tensor) and not operation.is_view:
            self.elements += result.numel()
        return result


def work_of(script: str, flags: list[object]) -> Work:
    """Counts from the end of the first backward pass to the end of the last one."""
    counter = Counter()  # type: ignore[no-untyped-call,unused-ignore]
    totals: list[Work] = []
    after(Accelerator, "backward", lambda *_: totals.append(Work(counter.operations, counter.elements)))
    with counter:
        run_script(script, flags)
    first, last, steps = totals[0], totals[-1], len(totals) - 1
    return Work((last.operations - first.operations) / steps, (last.elements - first.elements) / steps)


def is_within(name: str, old: Work, new: Work) -> bool:
    operations, elements = new.operations / old.operations, new.elements / old.elements
    print(f"{name:28}{old.operations:6.0f} operations, patched {operations:.4f} x; their elements {elements:.4f} x")
    return max(operations, elements) <= MOST


def stock_and_patched(pin: str, captions: str, flags: list[object], scratch: Path) -> list[Work]:
    from bench_step import work_of  # a job must be importable by name

    tree, stock = scratch / "tree", scratch / "stock.py"
    subprocess.run([*APPLY, "--checkout", str(tree), "--pin", pin], check=True, capture_output=True)
    stock.write_bytes(subprocess.check_output(["git", "-C", str(tree), "show", f"HEAD:{SCRIPT}"]))
    flags = [*flags, *data_flags(TracerData(scratch / "data", 4, captions=captions, size=32).write()), "--seed", 0]
    flags += ["--pretrained_model_name_or_path", scratch / "model", "--output_dir", scratch / "out"]
    flags += ["--num_train_epochs", EPOCHS]
    with closing(ForkServer(["bench_step", "peft", "datasets"], [tree / "src"])) as server:
        server.run(save_pipeline, scratch / "model", folder=scratch)
        return [server.run(work_of, str(script), flags, folder=scratch)[0] for script in (stock, tree / SCRIPT)]


def costs_of(script: str, flags: list[object], scratch: Path) -> Costs:
    costs = watch_costs()
    train(script, flags, scratch)
    return costs


def caches_cost_no_more(scratch: Path) -> bool:
    """With 4 captioned images and 24 class images. Stock trains on 4 of those, with the same 5 captions."""
    from bench_step import costs_of

    tree, is_thrifty = scratch / "tree", True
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
            is_thrifty &= patched.encoder_passes <= stock.encoder_passes and patched.cached_bytes <= stock.cached_bytes
    return is_thrifty


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        is_thrifty = caches_cost_no_more(Path(temporary).resolve())
    within = [is_thrifty]
    for (label, name), (kind, options) in RUNS.items():
        with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
            within.append(is_within(f"{label}, {name}", *stock_and_patched(label, kind, options, Path(temporary))))
    sys.exit(0 if all(within) else "a limit was missed")
