"""Times `apply` beside its floor and beside line-based tools, then `run`, `pr` and scaling. Exits 1 if a limit is missed.

Usage: python benchmarks/bench_apply.py [TARGET | scaling]...
"""

from __future__ import annotations

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

APPLY = [sys.executable, str(Path(__file__).resolve().parent.parent / "apply.py")]
PARSE = [sys.executable, "-c", "import ast, sys\nfor name in sys.argv[1:]: ast.parse(open(name, 'rb').read())"]
SCRIPTS = {
    "pyramid-flow": "train/train_pyramid_flow.py",
    "diffusers": "examples/dreambooth/train_dreambooth_lora_qwen_image.py",
}
ROUNDS = 11
# Times `diff`, which plans every fix and writes nothing. For diffusers, `run` plans one script of forty.
MOST_START_UP = {"pyramid-flow": 1, "diffusers": 0.14}
MOST_PR = {"pyramid-flow": 2, "diffusers": 1.3}
MOST_TIMES_FLOOR, MOST_MEMORY = 5, 5  # times the floor
MOST_GROWTH = 15  # at ten times the size; quadratic growth would give 100


class Run(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: list[str], folder: Path, bytecode: Path) -> Run:
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(bytecode)}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = status
    if status:
        sys.exit(f"{' '.join(command)} failed in {folder}")
    return Run(seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def race(contenders: dict[str, tuple[list[str], Path]], scratch: Path) -> dict[str, Run]:
    """Medians. The contenders take turns, each on a fresh copy of its tree, so that all meet the same noise."""
    runs: dict[str, list[Run]] = {name: [] for name in contenders}
    for _ in range(ROUNDS + 1):
        for name, (command, tree) in contenders.items():
            shutil.copytree(tree, scratch / "copy", ignore=shutil.ignore_patterns(".git", "docs", "tests", "src"))
            os.sync()  # or apply's fsync would pay for the copy
            runs[name].append(measure(command, scratch / "copy", scratch / "bytecode"))
            shutil.rmtree(scratch / "copy")
    return {
        name: Run(statistics.median(run.seconds for run in own[1:]), max(run.megabytes for run in own))
        for name, own in runs.items()
    }


def against_other_tools(target: str, scratch: Path) -> bool:
    tree, diff = scratch / "tree", scratch / "fixes.diff"
    where = ["--target", target, "--checkout", str(tree)]
    for command in ("apply", "revert"):
        subprocess.run([*APPLY, command, *where], check=True, capture_output=True)
    diff.write_bytes(subprocess.run([*APPLY, "diff", *where], check=True, capture_output=True).stdout)
    names = [line[6:] for line in diff.read_text().splitlines() if line.startswith("--- a/") and line.endswith(".py")]
    commands = {
        "start Python and parse": [*PARSE, *names],
        "diffmend apply": [*APPLY, "--target", target, "--checkout", "."],
        "git apply": ["git", "apply", str(diff)],
        "GNU patch": ["patch", "--binary", "-p1", "-i", str(diff)],
        "quilt": ["sh", "-c", 'quilt import "$0" && quilt push', str(diff)],
    }
    tools = {"GNU patch": "patch", "quilt": "quilt"}
    results = race(
        {name: (command, tree) for name, command in commands.items() if shutil.which(tools.get(name, "git"))}, scratch
    )
    floor, ours = results["start Python and parse"], results["diffmend apply"]
    print(f"{target}: {len(names)} files, median of {ROUNDS} runs")
    for name, run in results.items():
        print(f"  {name:24}{run.seconds * 1000:7.0f} ms {run.seconds / floor.seconds:6.2f} x")
    print(
        f"  peak memory of apply: {ours.megabytes:.0f} MB, {ours.megabytes / floor.megabytes:.1f} x the floor's {floor.megabytes:.0f}"
    )
    return ours.seconds <= MOST_TIMES_FLOOR * floor.seconds and ours.megabytes <= MOST_MEMORY * floor.megabytes


def run_and_pr(target: str, scratch: Path) -> bool:
    """The command under `run` is `python -c pass`. It names the script, so that `run` plans what that script needs."""
    os.environ.update(GIT_AUTHOR_NAME="Benchmark", GIT_AUTHOR_EMAIL="benchmark@example.invalid")
    tree, empty = scratch / "tree", scratch / "empty"
    empty.mkdir()
    command = [sys.executable, "-c", "pass", SCRIPTS.get(target, "none.py")]
    contenders = {
        "diff": ([*APPLY, "diff", "--target", target, "--checkout", "."], tree),
        "alone": (command, tree),
        "run": ([*APPLY, "run", "--target", target, "--checkout", ".", "--", *command], tree),
        "pr": ([*APPLY, "pr", "--target", target, "--out", "out"], empty),
    }
    seconds = {name: result.seconds for name, result in race(contenders, scratch).items()}
    start_up = (seconds["run"] - seconds["alone"]) / seconds["diff"]
    request = seconds["pr"] / seconds["diff"]
    print(f"  against diff: run adds {start_up:.2f} x to start-up, and pr takes {request:.2f} x")
    return start_up <= MOST_START_UP.get(target, 1) and request <= MOST_PR.get(target, 2)


def made_up(folder: Path, functions: int, patches: int) -> tuple[list[str], Path]:
    topic = folder / "patches" / "bench" / "topic"
    topic.mkdir(parents=True)
    filler = "".join(f"    value = scale(value, {step}) + shift(rows, step={step})\n" for step in range(8))
    (folder / "model.py").write_text(
        "".join(f"def f{n}(rows, value):\n{filler}    return rows.finish{n}(value)\n\n\n" for n in range(functions))
    )
    for n in range(patches):
        (topic / f"p{n}.patch").write_text(
            f"Subject: s\n\n@@ model.py @@\n- return $r.finish{n}($x)\n+ return $r.finish{n}($x, True)\n"
        )
    return [*APPLY, "--target", "bench", "--patches", "patches", "--checkout", "."], folder


def reformatted(folder: Path, functions: int) -> tuple[list[str], Path]:
    """Every other line changes after `apply`, but none of a fix."""
    command, _ = made_up(folder, functions, 20)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    model = folder / "model.py"
    model.write_text(re.sub(r"step=([0246])", r"step = \1", model.read_text()))
    return [*APPLY, "revert", *command[len(APPLY) :]], folder


def scaling(scratch: Path) -> bool:
    sizes = {"base": (200, 20), "10 x the file": (2000, 20), "10 x the patches": (200, 200), "10 x both": (2000, 200)}
    results = race({name: made_up(scratch / f"size{size}", *size) for name, size in sizes.items()}, scratch)
    print("scaling: the base is one file of 2,400 lines and 20 patches")
    for name, run in results.items():
        print(f"  {name:24}{run.seconds * 1000:7.0f} ms {run.seconds / results['base'].seconds:6.2f} x")
    is_linear = all(run.seconds <= MOST_GROWTH * results["base"].seconds for run in results.values())
    small, large = race(
        {str(size): reformatted(scratch / f"revert{size}", size) for size in (200, 2000)}, scratch
    ).values()
    print(
        f"  revert of a reformatted file: {small.seconds * 1000:.0f} ms, 10 x the file {large.seconds / small.seconds:.2f} x"
    )
    return is_linear and large.seconds <= MOST_GROWTH * small.seconds


if __name__ == "__main__":
    within = []
    for subject in sys.argv[1:] or [*SCRIPTS, "scaling"]:
        with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
            if subject == "scaling":
                within.append(scaling(Path(temporary)))
            else:
                within += [against_other_tools(subject, Path(temporary)), run_and_pr(subject, Path(temporary))]
    sys.exit(0 if all(within) else "a limit was missed")
