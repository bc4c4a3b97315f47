"""Times a training step unwatched, in the first steps under `watch`, and afterwards. Exits 1 if a limit is missed.

Usage: python benchmarks/bench_watch.py
It needs the environment of the tests. The runs take turns step by step, so that all meet the same noise.
"""

from __future__ import annotations

import itertools
import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

import torch
from diffusers import AutoencoderKL, DDPMScheduler, UNet2DConditionModel

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "plugins"))
from diffmend_plugins.watch import hooks
from diffmend_plugins.watch.watcher import CLOSE_STEPS

STEPS, MOST_AT_FIRST, MOST_AFTERWARDS = 150, 1.5, 1.02


def trainer() -> Callable[[], None]:
    """A small latent diffusion model. The smaller a model is, the more the watcher weighs."""
    torch.manual_seed(0)
    blocks = {
        "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
        "up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D"),
    }
    unet: Any = UNet2DConditionModel(block_out_channels=(32, 64), layers_per_block=1, cross_attention_dim=32, **blocks)
    vae: Any = AutoencoderKL(block_out_channels=(32,)).requires_grad_(False)
    text, noising = torch.nn.Embedding(64, 32).requires_grad_(False), DDPMScheduler()
    optimizer = torch.optim.AdamW(unet.parameters())
    rows: Any = [(torch.rand(3, 16, 16) * 2 - 1, torch.randint(64, (8,))) for _ in range(64)]
    batches = itertools.chain.from_iterable(itertools.repeat(torch.utils.data.DataLoader(rows, 4, shuffle=True)))

    def step() -> None:
        pixels, tokens = next(batches)
        latents = vae.encode(pixels).latent_dist.sample() * vae.config.scaling_factor
        noise, timesteps = torch.randn_like(latents), torch.randint(1000, (len(latents),))
        prediction = unet(noising.add_noise(latents, noise, timesteps), timesteps, text(tokens)).sample
        torch.nn.functional.mse_loss(prediction, noise).backward()
        torch.nn.utils.clip_grad_norm_(unet.parameters(), 1.0)
        optimizer.step()
        unet.zero_grad()

    return step


def serve(pipe: Any, logs: str) -> None:
    torch.set_num_threads(1)
    if logs:
        hooks.install(logs, 0)
    step = trainer()
    while pipe.recv():
        start = time.process_time()
        step()
        pipe.send((time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))


def main(logs: str) -> int:
    pipes = []
    for own_logs in ("", logs):
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=serve, args=(theirs, own_logs), daemon=True).start()
        pipes.append(ours)
    ratios, seconds, peaks = [], [], []
    for _ in range(STEPS):
        results = []
        for pipe in pipes:
            pipe.send(True)
            results.append(pipe.recv())
        (unwatched, _), (watched, peak) = results
        ratios.append(watched / unwatched)
        seconds.append(unwatched)
        peaks.append(peak)
    at_first, afterwards = statistics.mean(ratios[:CLOSE_STEPS]), statistics.median(ratios[CLOSE_STEPS:])
    print(f"An unwatched step takes {statistics.median(seconds) * 1000:.0f} ms.")
    print(
        f"Watched, the first {CLOSE_STEPS} take {at_first:.2f} times as long, and the others {afterwards:.3f} times."
    )
    print(f"From step {STEPS // 3} to step {STEPS}, its peak memory grows {peaks[-1] / peaks[STEPS // 3]:.3f} times.")
    return int(at_first > MOST_AT_FIRST or afterwards > MOST_AFTERWARDS)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-watch-") as folder:
        sys.exit(main(folder))
