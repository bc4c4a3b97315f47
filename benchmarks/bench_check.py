"""Times the check of a Pyramid-Flow annotation file at 100,000 rows and at ten times that. Exits 1 if a limit is missed.

Usage: PYTHONPATH=plugins python benchmarks/bench_check.py [JOBS]

The paths differ, but lead to 1,000 files in the page cache, so this times the check and not a disk. Those have one latent
frame and the tiny model's widths, 130 kB a row. A last run has miniFLUX's 3 MB a row.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

ROWS, FILES = 100_000, 1000
MOST_TIMES_FLOOR = 8
MOST_GROWTH = 12  # of time and of memory, for ten times the rows
# In a process of its own, or torch's memory would count towards each run's peak.
MAKE_FILES = """
import sys, torch
files, frames, width, pooled = map(int, sys.argv[1:])
for name in ["null_text_fea", *range(files)]:
    torch.save(torch.randn(1, 16, frames, 48, 80).bfloat16(), f"latent{name}.pt")
    text = {"prompt_embed": torch.randn(1, 128, width).bfloat16(), "pooled_prompt_embed": torch.randn(1, pooled).bfloat16()}
    torch.save({**text, "prompt_attention_mask": torch.ones(1, 128).long()}, f"{name}.pt")
"""


def make_files(folder: Path, files: int, frames: int, width: int, pooled: int) -> None:
    subprocess.run(
        [sys.executable, "-c", MAKE_FILES, *map(str, (files, frames, width, pooled))], cwd=folder, check=True
    )
    (folder / "config.json").write_text(json.dumps({"joint_attention_dim": width, "pooled_projection_dim": pooled}))


def floor(folder: Path) -> float:
    """Seconds to read the files of all rows and take their checksums, which is the least that the check must do."""
    start = time.perf_counter()
    for row in range(ROWS):
        for name in (f"latent{row % FILES}.pt", f"{row % FILES}.pt"):
            zlib.crc32((folder / name).read_bytes())
    return time.perf_counter() - start


def measure(folder: Path, rows: int, files: int, jobs: int) -> tuple[float, float]:
    """Seconds, and megabytes as if every process had the peak of the largest."""
    with open(folder / "clips.jsonl", "w") as annotations:
        for row in range(rows):
            link, file = folder / f"link{row // files}", row % files
            if not file and not link.exists():
                link.symlink_to(".")
            paths = {"video": f"{row}.mp4", "latent": f"{link}/latent{file}.pt", "text_fea": f"{link}/{file}.pt"}
            print(json.dumps({"text": f"clip {row}: " + "a kite " * 20, **paths}), file=annotations)
    command = [sys.executable, "-m", "diffmend_plugins.pyramid_flow.check", "--anno_file", str(folder / "clips.jsonl")]
    command += ["--model_path", str(folder), "--model_variant", ".", "--jobs", str(jobs)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed")
    processes = jobs + 1 if jobs > 1 else 1
    megabytes = processes * usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{rows:9,} rows {seconds:6.1f} s {rows / seconds:6.0f} rows/s {megabytes:5.0f} MB", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    processes = int(sys.argv[1]) if sys.argv[1:] else 1
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        make_files(Path(temporary), FILES, 1, 32, 16)
        base, large = (measure(Path(temporary), count, FILES, processes) for count in (ROWS, 10 * ROWS))
        times_floor = base[0] / floor(Path(temporary))
        time_growth, memory_growth = large[0] / base[0], large[1] / base[1]
        print(
            f"{times_floor:.1f} x the floor. Ten times the rows: {time_growth:.1f} x the time, {memory_growth:.1f} x the memory."
        )
        print("With miniFLUX's sizes:")
        make_files(Path(temporary), 100, 16, 4096, 768)
        measure(Path(temporary), 2000, 100, processes)
    within = times_floor <= MOST_TIMES_FLOOR and max(time_growth, memory_growth) <= MOST_GROWTH
    sys.exit(0 if within else "a limit was missed")
