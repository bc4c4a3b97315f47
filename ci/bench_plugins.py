"""Times the plugins beside the bare torch calls that they stand for. Exits 1 if a limit is missed.

Usage: PYTHONPATH=plugins python ci/bench_plugins.py
"""

from __future__ import annotations

import logging
import multiprocessing
import resource
import sys
import time
from typing import Any, Callable

import torch

from diffmend_plugins.tiny.sdxl import tiny_vae
from diffmend_plugins.vae import decode_float32

logging.disable()  # random weights decode to noise, which is warned of
MISSED: list[str] = []


def check(name: str, figure: str, holds: bool) -> None:
    print(f"{name:52}{figure}{'' if holds else '   MISSED'}")
    if not holds:
        MISSED.append(name)


def compare(name: str, ours: Callable[[], object], bare: Callable[[], object], most: float, rounds: int) -> None:
    """The two take turns. Noise only ever adds time, so the fastest run of each counts."""
    best = {ours: float("inf"), bare: float("inf")}
    for _ in range(rounds):
        for function in best:
            start = time.perf_counter()
            function()
            best[function] = min(best[function], time.perf_counter() - start)
    ratio = best[ours] / best[bare]
    check(name, f"{ratio:.2f} x {best[bare] * 1000:.3g} ms", ratio <= most)


def decoder() -> Any:
    return tiny_vae(block_out_channels=[32, 64, 128, 128]).requires_grad_(False)


def peak_beyond_the_output(images: int) -> float:
    """In MB. It runs in a process of its own."""
    pixels = decode_float32(decoder().half(), torch.randn(images, 4, 32, 32))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (peak - pixels.nbytes) / 2**20


def vae() -> None:
    plain, half, latents = decoder(), decoder().half(), torch.randn(2, 4, 32, 32)
    compare(
        "decode_float32, a float16 VAE, 2 images of 256 px",
        lambda: decode_float32(half, latents),
        lambda: plain.decode(latents / 0.18215),
        1.1,
        7,
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        few, many = pool.map(peak_beyond_the_output, [2, 32], chunksize=1)
    check("decode_float32, peak memory at 2 and 32 images", f"{few:.0f} and {many:.0f} MB", many < 1.1 * few)


if __name__ == "__main__":
    vae()
    sys.exit(1 if MISSED else 0)
