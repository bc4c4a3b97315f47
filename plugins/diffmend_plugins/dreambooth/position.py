"""The helper that `resume-position` copies into each of the diffusers scripts.

A checkpoint's data_position.pt holds three random states of each process, by the number of batches that came before:
the one that the epoch's order was drawn from, and those after the last two batches. accelerate's loader reads one batch
ahead, so the batch that comes next was cropped with the earlier of those two.

A state is Python's own, followed by that of each generator. In format 1 it ends with the GPU's, and so reads the same.
"""

from __future__ import annotations

import os
import random
from typing import Any, Iterator

import torch
from accelerate.utils.operations import broadcast_object_list


class DataPosition:
    """Saves a run's place in its data with each checkpoint, and resumes there."""

    def __init__(self, accelerator: Any, dataloader: Any) -> None:
        self.accelerator, self.dataloader = accelerator, dataloader
        self.sizes = [len(dataloader), accelerator.num_processes, accelerator.gradient_accumulation_steps]
        gpu = torch.cuda.default_generators[torch.cuda.current_device()] if torch.cuda.is_available() else None
        shuffler = getattr(dataloader, "synchronized_generator", None)
        self.generators = [each for each in (torch.default_generator, gpu, shuffler) if each is not None]
        self.initial = random.getstate(), torch.get_rng_state()
        self.saved: dict[int, Any] = {}  # random states, by the number of batches that came before
        self.gathered: list[Any] = []
        accelerator.register_save_state_pre_hook(self.save)
        accelerator.register_load_state_pre_hook(self.load)

    def get_state(self) -> tuple[Any, ...]:
        return (random.getstate(), *(generator.get_state() for generator in self.generators))

    def set_state(self, state: tuple[Any, ...] | None) -> None:
        if state:
            random.setstate(state[0])
            for generator, own in zip(self.generators, state[1:]):
                generator.set_state(own)

    def batches(self, epoch: int) -> Iterator[Any]:
        """The batches of this epoch that have not been trained on."""
        start = epoch * len(self.dataloader)
        self.done = max([start, *self.saved]) - start
        skipped = max(self.done - 2, 0)  # the last two are read again, so that the next is cropped as it was
        dataloader = self.accelerator.skip_first_batches(self.dataloader, skipped) if skipped else self.dataloader
        self.set_state(self.saved.get(start))
        self.states = first = {start: self.get_state()}
        for count, batch in enumerate(dataloader, skipped + 1):
            if count > self.done:
                yield batch
            self.set_state(self.saved.get(start + count))
            self.states = {**first, start + count: self.get_state()}

    def gather(self) -> None:
        self.states[max(self.states) + 1] = self.get_state()
        self.gathered = [self.states] * self.accelerator.num_processes
        if len(self.gathered) > 1 and torch.distributed.is_initialized():
            torch.distributed.all_gather_object(self.gathered, self.states)

    def save(self, models: Any, weights: Any, folder: str) -> None:
        if self.gathered:
            self.gathered[0][max(self.states)] = self.get_state()  # saving an EMA draws random numbers
            saved = {"run": {"format": 2, "sizes": self.sizes}, "states": self.gathered}
            self.accelerator.save(saved, os.path.join(folder, "data_position.pt"))
        self.gathered = []

    def load(self, models: Any, folder: str) -> None:
        self.file = os.path.join(folder, "data_position.pt")

    def resume(self, epoch: int, steps: int) -> None:
        """Every process goes by the first one's file. Without a file, --seed may give the same order again."""
        saved = torch.load(self.file, weights_only=True) if os.path.exists(self.file) else {}
        saved, python_state = broadcast_object_list([saved, random.getstate()])
        start, done = epoch * len(self.dataloader), steps * self.accelerator.gradient_accumulation_steps
        self.saved = {start + done: (python_state, torch.get_rng_state())}
        self.set_state(self.initial)
        for _ in range(epoch):  # a sampler may keep a state of its own
            list(self.dataloader.batch_sampler)
        if saved.get("run") in [{"format": 1, "sizes": self.sizes}, {"format": 2, "sizes": self.sizes}]:
            self.saved = saved["states"][self.accelerator.process_index]
        if done and saved.get("run") != {"format": 2, "sizes": self.sizes}:
            self.accelerator.print("The checkpoint lacks its epoch's order, so that epoch may repeat or miss samples.")
