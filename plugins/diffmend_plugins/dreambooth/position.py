"""The helper of the `resume-position` patch of diffmend 0.1. Users' own copies of that patch file import it.

The bundled patch uses `diffmend_plugins.resuming` instead.
"""

from __future__ import annotations

import os
import random
from typing import Any, Iterator

import torch


class DataPosition:
    """Gives a resumed run the batches and the random numbers of an unbroken one, on every process."""

    def __init__(self, accelerator: Any, dataloader: Any) -> None:
        self.accelerator, self.dataloader, self.size, self.position = accelerator, dataloader, len(dataloader), 0
        sizes = [self.size, accelerator.num_processes, accelerator.gradient_accumulation_steps]
        self.run = {"format": 1, "sizes": sizes}
        self.states: dict[int, Any] = {}
        self.loaded: dict[int, Any] = {}
        self.gathered: list[Any] = []
        accelerator.register_save_state_pre_hook(self.save)
        accelerator.register_load_state_pre_hook(self.load)

    def batches(self, dataloader: Any, epoch: int) -> Iterator[Any]:
        """Yields None for each batch that was trained on before the checkpoint."""
        self.position = epoch * self.size
        done = max(self.loaded) if self.position in self.loaded else 0
        self.states = first = self.random_state()
        for batch in dataloader:
            self.position += 1
            yield batch if self.position > done else None
            self.states = {**first, **self.random_state()}  # the loader reads one batch ahead

    def random_state(self) -> dict[int, Any]:
        """Where the checkpoint has a state for this position, it is brought back first."""
        if self.position in self.loaded:
            python_state, cpu_state, *gpu_states = self.loaded.pop(self.position)
            random.setstate(python_state)
            torch.set_rng_state(cpu_state)
            for state in gpu_states:
                torch.cuda.set_rng_state(state)
        gpu_states = [torch.cuda.get_rng_state()] if torch.cuda.is_available() else []
        return {self.position: (random.getstate(), torch.get_rng_state(), *gpu_states)}

    def gather(self) -> None:
        self.gathered = [{**self.states, **self.random_state()}] * self.accelerator.num_processes
        if len(self.gathered) > 1 and torch.distributed.is_initialized():
            torch.distributed.all_gather_object(self.gathered, self.gathered[0])

    def save(self, models: Any, weights: Any, folder: str) -> None:
        if self.accelerator.is_main_process:
            own = {**self.states, **self.random_state()}  # saving an EMA draws random numbers
            states = [own, *(self.gathered or [own] * self.accelerator.num_processes)[1:]]
            torch.save({"run": self.run, "states": states}, os.path.join(folder, "data_position.pt"))
        self.gathered = []

    def load(self, models: Any, folder: str) -> None:
        file = os.path.join(folder, "data_position.pt")
        saved = torch.load(file, weights_only=True) if os.path.exists(file) else {}
        if saved.get("run") != self.run:
            self.accelerator.print(f"{folder} has no position in these batches, so its epoch starts again.")
            return
        self.loaded = saved["states"][self.accelerator.process_index]
        for _ in range(max(self.loaded) // self.size):  # a sampler may keep a state of its own
            list(self.dataloader.batch_sampler or ())
