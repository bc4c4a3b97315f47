"""Times `scan` beside parsing the same files, ruff and TorchFix, then ten times as many. Exits 1 if a limit is missed.

Usage: python benchmarks/bench_scan.py
ruff and torchfix are taken from the PATH, and left out where they are not there.
"""

from __future__ import annotations

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from bench_apply import APPLY

PARSE = "import ast, pathlib\nfor path in pathlib.Path().rglob('*.py'): ast.parse(path.read_bytes())"
SCRIPTS = ("", "_lora_sdxl", "_lora_flux", "_lora_sd3", "_lora_qwen_image")  # each after train_dreambooth
OTHER_TOOLS = {"ruff": ["ruff", "check", "--isolated", "--no-cache", "."], "TorchFix": ["torchfix", "--jobs=1", "."]}
FILES, ROUNDS, MOST_OF_PARSING, MOST_GROWTH = 1000, 5, 0.5, 12  # at ten times the size


class Run(NamedTuple):
    seconds: float  # of the CPU, in all threads and child processes
    megabytes: float


def measure(command: list[str], folder: Path, bytecode: Path) -> Run:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if not os.WIFEXITED(status) or os.WEXITSTATUS(status) > 1:  # 1 stands for findings
        sys.exit(f"{' '.join(command)} failed in {folder}")
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def race(contenders: dict[str, tuple[list[str], Path]], bytecode: Path) -> dict[str, Run]:
    """Medians. The contenders take turns, so that all meet the same noise. TorchFix takes minutes, and runs once."""
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, (command, folder) in contenders.items():
            if name != "TorchFix" or not runs[name]:
                runs[name].append(measure(command, folder, bytecode))
    return {
        name: Run(statistics.median(run.seconds for run in own), max(run.megabytes for run in own))
        for name, own in runs.items()
    }


def repository(folder: Path, stock: Path, copies: int) -> Path:
    """Each copy has renamed DreamBooth scripts, and files from all over diffusers' library and tests."""
    library = sorted(path for part in ("src", "tests") for path in (stock / part).rglob("*.py"))
    count = FILES - len(SCRIPTS)
    picked = [library[index * len(library) // count] for index in range(count)]
    files = {path.relative_to(stock): path for path in picked}
    for name in SCRIPTS:
        files[Path(f"mine{name}.py")] = stock / f"examples/dreambooth/train_dreambooth{name}.py"
    for copy in range(copies):
        for relative, path in files.items():
            (folder / str(copy) / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / str(copy) / relative)
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    report = json.loads(subprocess.run([*APPLY, "scan", "--json"], cwd=folder, stdout=subprocess.PIPE).stdout)
    faulty = sum(bool(script["findings"]) for script in report["scripts"])
    if faulty != copies * len(SCRIPTS):
        sys.exit(f"scan finds faults in {faulty} scripts, not in {copies * len(SCRIPTS)}")
    return folder


def main(scratch: Path) -> bool:
    stock = scratch / "diffusers"
    for command in ("apply", "revert"):
        subprocess.run(
            [*APPLY, command, "--target", "diffusers", "--checkout", stock], check=True, capture_output=True
        )
    small, large = repository(scratch / "small", stock, 1), repository(scratch / "large", stock, 10)
    contenders = {"start Python and parse": ([sys.executable, "-c", PARSE], small), "scan": ([*APPLY, "scan"], small)}
    for name, words in OTHER_TOOLS.items():
        if shutil.which(words[0]):
            contenders[name] = words, small
        else:
            print(f"{name} is left out: there is no {words[0]} on the PATH")
    results = race({**contenders, "large": ([*APPLY, "scan"], large)}, scratch / "bytecode")
    floor, ours, grown = results["start Python and parse"], results["scan"], results.pop("large")
    megabytes = sum(path.stat().st_size for path in small.rglob("*.py")) / 2**20
    print(f"{FILES} files of {megabytes:.0f} MB, {len(SCRIPTS)} of them trainers: CPU time, median of {ROUNDS} runs")
    for name, run in results.items():
        print(f"  {name:24}{run.seconds * 1000:8.0f} ms {run.seconds / floor.seconds:6.2f} x {run.megabytes:5.0f} MB")
    growth = grown.seconds / ours.seconds
    print(f"ten times the files and trainers: scan takes {growth:.1f} x as long, and {grown.megabytes:.0f} MB")
    return ours.seconds <= MOST_OF_PARSING * floor.seconds and growth <= MOST_GROWTH


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        is_within = main(Path(temporary))
    sys.exit(0 if is_within else "a limit was missed")
