"""Times `scan` of one command, and of a launch file, beside parsing their script. Exits 1 if the limit is missed.

Usage: python benchmarks/bench_command.py
"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bench_apply import APPLY
from bench_scan import PARSE, race

COMMAND = "accelerate launch train.py --instance_data_dir dog --with_prior_preservation --train_batch_size 2"
MOST_OF_PARSING = 11


def main(scratch: Path) -> bool:
    stock, folder = scratch / "diffusers", scratch / "project"
    for command in ("apply", "revert"):
        subprocess.run(
            [*APPLY, command, "--target", "diffusers", "--checkout", stock], check=True, capture_output=True
        )
    folder.mkdir()
    shutil.copyfile(stock / "examples/dreambooth/train_dreambooth_lora_sdxl.py", folder / "train.py")
    (folder / "train.sh").write_text(COMMAND)
    contenders = {
        "start Python and parse": ([sys.executable, "-c", PARSE], folder),
        "scan -- COMMAND": ([*APPLY, "scan", "--", COMMAND], folder),
        "scan train.sh": ([*APPLY, "scan", "train.sh"], folder),
    }
    results = race(contenders, scratch / "bytecode")
    floor = results["start Python and parse"].seconds
    for name, run in results.items():
        print(f"  {name:24}{run.seconds * 1000:8.0f} ms {run.seconds / floor:6.2f} x")
    return all(run.seconds <= MOST_OF_PARSING * floor for run in results.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        is_within = main(Path(temporary))
    sys.exit(0 if is_within else "the limit was missed")
