"""Times the check of 10,000 DreamBooth images, in a folder and with captions. Exits 1 if it misses its limit.

Usage: PYTHONPATH=plugins python benchmarks/bench_check_images.py

The files are links to a few of 1,024 pixels in the page cache, so this times the check and not a disk.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from diffmend_plugins.tiny.text import save_clip

IMAGES = 10_000
MOST_TIMES_FLOOR = 1.15


def floor(image: Path) -> float:
    """Seconds that Pillow takes to decode that many images once, as the training script does. It times a tenth of them."""
    start = time.perf_counter()
    for _ in range(IMAGES // 10):
        Image.open(image).load()
    return 10 * (time.perf_counter() - start)


def measure(folder: Path, suffix: str, has_captions: bool) -> float:
    images, first = Path(tempfile.mkdtemp(dir=folder)), folder / f"first.{suffix}"
    bands = [Image.effect_noise((256, 256), 40).resize((1024, 1024), Image.Resampling.BICUBIC) for _ in "RGB"]
    Image.merge("RGB", bands).save(first, quality=90)
    names = [f"{number}.{suffix}" for number in range(IMAGES)]
    for name in names:
        os.link(first, images / name)
    flags = ["--instance_data_dir", str(images)]
    if has_captions:
        rows = (json.dumps({"file_name": name, "text": f"picture {name} of a dog in a park"}) for name in names)
        (images / "metadata.jsonl").write_text("\n".join(rows))
        flags = ["--dataset_name", str(images), "--caption_column", "text", "--cache_dir", str(folder / "cache")]
    command = [sys.executable, "-m", "diffmend_plugins.tools.check", *flags]
    start = time.perf_counter()
    done = subprocess.run([*command, "--pretrained_model_name_or_path", str(folder)], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if not done.stdout.endswith(f"{IMAGES:,} images. Problems: duplicate {IMAGES - 1:,}.\n"):
        sys.exit(done.stderr + done.stdout[-500:])
    ratio = seconds / floor(first)
    kind = "with captions" if has_captions else "in a folder"
    print(f"{suffix} of {first.stat().st_size // 1000} kB, {kind}: {seconds:.0f} s, {ratio:.2f} x the floor")
    return ratio


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as scratch:
        save_clip(Path(scratch))
        slowest = max(measure(Path(scratch), *case) for case in (("jpg", False), ("png", False), ("jpg", True)))
    sys.exit(0 if slowest <= MOST_TIMES_FLOOR else "a limit was missed")
