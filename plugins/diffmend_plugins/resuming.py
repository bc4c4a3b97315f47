"""The helpers that `resume-position` copies into the diffusers scripts.

A checkpoint's data_position.pt holds three random states of the main process, by the number of batches that came before:
the one that the epoch's order was drawn from, and those after the last two batches. accelerate's loader reads one batch
ahead, so the batch that comes next was cropped with the earlier of those two. On several processes the order comes from a
generator of accelerate's, which its seed brings back.

On a GPU the file also holds that device's random state, for the processes that share the main one's seed.

Format 1 has no seed, and a list of such states for each process. It reads the same, as format 2 has a list of one.
"""

from __future__ import annotations

import math
import os
import random
from typing import Any, Iterator

import torch
from accelerate.utils.operations import broadcast_object_list


class EpochPosition:
    """Saves with each checkpoint what its epoch's order was drawn from, and resumes in that order."""

    def __init__(self, accelerator: Any, dataloader: Any) -> None:
        self.accelerator = accelerator
        self.dataloader = dataloader
        self.resumed_at = 0  # a position counts the batches of all epochs so far
        self.shuffler = getattr(dataloader, "synchronized_generator", None) or torch.Generator()
        self.saved: dict[int, Any] = {}  # the checkpoint's random states, by position
        self.states: dict[int, Any] = {}  # those for the next checkpoint
        accelerator.register_save_state_pre_hook(self.save)
        accelerator.register_load_state_pre_hook(self.load)

    def random_state(self, position: int) -> tuple[Any, ...]:
        """The state after this many batches. If the checkpoint has it, it is brought back first."""
        if position in self.saved:
            random.setstate(self.saved[position][0])
            if self.restores_torch:
                torch.set_rng_state(self.saved[position][1])
        return random.getstate(), torch.get_rng_state()

    def batches(self, dataloader: Any, epoch: int) -> Iterator[Any]:
        start = epoch * len(dataloader)
        self.done = max(self.resumed_at - start, 0)
        skipped = max(self.done - 2, 0)  # the last two are loaded again, so that the next is cropped as it was
        rest = self.accelerator.skip_first_batches(dataloader, skipped) if skipped else dataloader
        if self.done and self.accelerator.num_processes == 1:  # a stock checkpoint has the main one's state alone
            self.saved.setdefault(self.resumed_at, (random.getstate(), torch.get_rng_state()))
        self.states = first = {start: self.random_state(start)}
        for count, batch in enumerate(rest, skipped + 1):
            if count > self.done:
                yield batch
            self.states = {**first, start + count: self.random_state(start + count)}

    def save(self, models: Any, weights: Any, folder: str) -> None:
        position = max(self.states, default=-1) + 1
        states = {**self.states, position: self.random_state(position)}
        saved = {"format": 2, "seed": self.shuffler.initial_seed(), "states": [states]}
        if torch.cuda.is_available():
            saved["gpu"] = torch.cuda.get_rng_state()
        self.accelerator.save(saved, os.path.join(folder, "data_position.pt"))

    def load(self, models: Any, folder: str) -> None:
        file = os.path.join(folder, "data_position.pt")
        saved = torch.load(file, weights_only=True) if os.path.exists(file) else {}
        saved, seed = broadcast_object_list([saved, torch.initial_seed()])
        accumulation = self.accelerator.gradient_accumulation_steps
        step = int(os.path.basename(folder).split("-")[1])
        epoch, steps = divmod(step, math.ceil(len(self.dataloader) / accumulation))
        self.restores_torch = seed == torch.initial_seed() and (saved or steps)  # another seed keeps its own noise
        if self.restores_torch and "gpu" in saved and torch.cuda.is_available():
            torch.cuda.set_rng_state(saved["gpu"])  # accelerate has saved that of the main process alone
        self.resumed_at = epoch * len(self.dataloader) + steps * accumulation
        self.shuffler.manual_seed(saved.get("seed", self.shuffler.initial_seed()))
        for _ in range(epoch):  # the sampler draws each earlier epoch's order
            list(self.dataloader.batch_sampler)
        self.saved = saved["states"][0] if saved else {epoch * len(self.dataloader): self.random_state(0)}
        if steps and "seed" not in saved:
            self.accelerator.print("The checkpoint lacks its epoch's order, so that epoch may repeat or miss samples.")


class BucketPosition(EpochPosition):
    """Also keeps the batches of a sampler that draws them once, and shuffles that list in each epoch."""

    def random_state(self, position: int) -> tuple[Any, ...]:
        sampler = getattr(self.dataloader.batch_sampler, "batch_sampler", self.dataloader.batch_sampler)
        buckets = [sampler.batch_size, *map(sorted, getattr(sampler, "bucket_indices", []))]
        saved = self.saved.get(position, ())
        if len(saved) == 4 and saved[2] == buckets:  # the images still lie in the same buckets
            sampler.batches = list(saved[3])
        return (*super().random_state(position), buckets, list(getattr(sampler, "batches", [])))


class LatentPosition(EpochPosition):
    """Also keeps the GPU's random state after each batch, for a loader that draws its latents there."""

    def random_state(self, position: int) -> tuple[Any, ...]:
        if not torch.cuda.is_available():
            return super().random_state(position)
        if len(self.saved.get(position, ())) == 3 and self.restores_torch:
            torch.cuda.set_rng_state(self.saved[position][2])
        return (*super().random_state(position), torch.cuda.get_rng_state())
