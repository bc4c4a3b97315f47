"""Validation, or other code in the middle of the run, gives torch's generator a seed that it has had before.

The same noise and timesteps then come again. A seed that differs from step to step is fine, and so is one that is undone
before the next backward pass, as by `fork_rng`.
"""

from __future__ import annotations

from collections import deque
from typing import Any

import torch

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.places import Place, here

_MOST_SEEDS = 100


class Reseeded(Check):
    impact = "recipe"
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.trained_with: deque[tuple[int, int]] = deque(maxlen=_MOST_SEEDS)  # each seed, with its step
        self.pending: tuple[int, Place] | None = None

    def on_seed(self, seed: int) -> None:
        self.pending = seed, here()

    def on_restore(self) -> None:
        self.pending = None

    def on_optimizer(self, optimizer: Any) -> None:
        """Another training begins, as for the next fold."""
        self.trained_with.clear()

    def on_backward(self) -> None:
        if not self.trained_with:
            self.made()
        if self.pending and self.pending[0] == torch.initial_seed():
            seed, place = self.pending
            if any(each == seed and step < self.watcher.steps for each, step in self.trained_with):
                self.report(
                    f"After step {self.watcher.steps}, this seeds the run with {seed} again, so its noise repeats.",
                    place,
                )
            self.trained_with.append((seed, self.watcher.steps))
        self.pending = None


CHECK = Reseeded
