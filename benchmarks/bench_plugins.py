"""Times the plugins beside the bare torch calls that they stand for. Exits 1 if a limit is missed.

Usage: PYTHONPATH=plugins python benchmarks/bench_plugins.py
"""

from __future__ import annotations

import logging
import multiprocessing
import resource
import sys
import time
import tracemalloc
from typing import Any, Callable

import torch

from diffmend_plugins.caption_dropout import replace_conditioning, replace_prompt_embeds_with_negative
from diffmend_plugins.prompts import concat_prompt_embeds
from diffmend_plugins.synthetic_vl import SyntheticVLDataset
from diffmend_plugins.tiny.qwen3_vl import tiny_config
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


def tensor_helpers() -> None:
    embeds, null, short = torch.randn(8, 512, 4096), torch.randn(8, 512, 4096), torch.randn(8, 384, 4096)
    attention, pooled, picked = torch.ones(8, 512), torch.randn(8, 768), torch.arange(8) == 3
    batch = {"prompt_embeds": embeds, "prompt_attention_mask": attention, "pooled_prompt_embeds": pooled}
    null_row = {key: value[:1].clone() for key, value in batch.items()}
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "concat_prompt_embeds, equal lengths": (
            lambda: concat_prompt_embeds((embeds, None), (null, None)),
            lambda: torch.cat([embeds, null]),
        ),
        "concat_prompt_embeds, unequal lengths": (
            lambda: concat_prompt_embeds((embeds, None), (short, None)),
            lambda: torch.cat([embeds, torch.nn.functional.pad(short, (0, 0, 0, 128))]),
        ),
        "replace_prompt_embeds_with_negative": (
            lambda: replace_prompt_embeds_with_negative(batch, {"prompt_embeds": null}, picked),
            lambda: torch.where(picked[:, None, None], null, embeds),
        ),
        "replace_conditioning": (
            lambda: replace_conditioning(batch, null_row, picked),
            lambda: [
                torch.where(picked.view(-1, *[1] * (value.ndim - 1)), null_row[key], value)
                for key, value in batch.items()
            ],
        ),
    }
    for name, (ours, bare) in pairs.items():
        compare(name, ours, bare, 1.2, 30)


def synthetic_data() -> None:
    config = tiny_config()

    def last_sample(count: int) -> object:
        return SyntheticVLDataset.from_config(config, num_samples=count, seq_length=512, grid=(2, 16, 16), seed=0)[-1]

    compare(
        "a data set of a billion, against one of ten", lambda: last_sample(10**9), lambda: last_sample(10), 1.2, 200
    )
    peaks = []
    for count in (10, 10**9):
        tracemalloc.start()
        last_sample(count)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1024)
        tracemalloc.stop()
    check("peak memory at ten and a billion", f"{peaks[0]:.0f} and {peaks[1]:.0f} kB", peaks[1] < 1.1 * peaks[0])


if __name__ == "__main__":
    vae()
    tensor_helpers()
    synthetic_data()
    sys.exit(1 if MISSED else 0)
