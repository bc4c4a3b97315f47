"""Times `audit` of one patched script against starting that script. Exits 1 if a limit is missed.

Usage: python benchmarks/bench_audit.py

The floor is the script's `--help`, which imports its libraries and trains nothing.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench_apply import APPLY

SCRIPTS = {
    "lora_sdxl_advanced": "advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py",  # the most scenarios
    "lora_qwen_image": "dreambooth/train_dreambooth_lora_qwen_image.py",
    "lora_sdxl": "dreambooth/train_dreambooth_lora_sdxl.py",
}
OWN_FLAGS = "--instance_data_dir dog --instance_prompt sks --train_batch_size 2"
MOST_FOR_ALL_SCENARIOS, MOST_FOR_ONE_COMMAND = 5, 1.6


def seconds_of(command: list[str], tree: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(tree / "src")}, check=True, capture_output=True)
    return time.perf_counter() - start


def times_floor(name: str, tree: Path, *options: str) -> float:
    start_up = [sys.executable, str(tree / "examples" / SCRIPTS[name]), "--help"]
    floor = statistics.median(seconds_of(start_up, tree) for _ in range(3))
    where = ["--target", "diffusers", "--checkout", str(tree), "--out", str(tree.parent / "out")]
    seconds = seconds_of([*APPLY, "audit", *where, "--script", name, *options], tree)
    what = "one command" if options else "all scenarios"
    print(f"{name:20}{what:15}{seconds:4.0f} s, {seconds / floor:4.1f} x the floor of {floor:.1f} s", flush=True)
    return seconds / floor


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        checkout = Path(temporary, "tree")
        subprocess.run([*APPLY, "--target", "diffusers", "--checkout", checkout], check=True, capture_output=True)
        whole = max(times_floor(name, checkout) for name in ("lora_sdxl_advanced", "lora_qwen_image"))
        own = times_floor("lora_sdxl", checkout, "--", *OWN_FLAGS.split())
    sys.exit(0 if whole <= MOST_FOR_ALL_SCENARIOS and own <= MOST_FOR_ONE_COMMAND else "a limit was missed")
