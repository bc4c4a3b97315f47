"""A whole model gets gradients, and no optimizer steps it.

If it is meant to be trained, it is not. If it is meant to be frozen, its gradients cost time and memory. A model counts if
most of its tensors get a gradient, since some scripts give the embeddings one for the sake of gradient checkpointing.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import sums_of, weights_of
from diffmend_plugins.watch.places import Place, here

_LEAST_STEPS = 3
_MOST_SAMPLES = 8


class NotStepped(Check):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.stepped: set[int] = set()
        self.suspects: dict[int, tuple[list[Any], list[float], Place]] = {}  # with some weights, and their sums
        self.place: Place | None = None

    def on_backward(self) -> None:
        self.place = here()

    def on_step(self, optimizer: Any) -> None:
        self.stepped.update(map(id, weights_of(optimizer)))
        if self.watcher.steps not in (1, 2) or not self.place or self.watcher.models.sharding():
            return
        for model in self.watcher.models.whole():
            weights = list(model.parameters())
            reached = [weight for weight in weights if weight.grad is not None]
            if id(model) not in self.suspects and len(reached) * 2 > len(weights) and self._is_idle(weights):
                some = reached[-_MOST_SAMPLES:]
                self.suspects[id(model)] = some, sums_of(some), self.place

    def _is_idle(self, weights: Any) -> bool:
        return self.stepped.isdisjoint(map(id, weights))

    def on_close_end(self) -> None:
        suspects, self.suspects = self.suspects, {}
        sharding = self.watcher.models.sharding()
        if sharding or self.watcher.steps < _LEAST_STEPS:
            self.not_made(
                f"{sharding} gives the optimizer other tensors" if sharding else "the run made too few steps"
            )
            return
        self.made()
        has_master_copies = not self.stepped.issubset(self.watcher.models.names())
        for model in self.watcher.models.whole():
            some, sums, place = suspects.get(id(model), ([], [], None))
            # A model that moves is updated by hand, or is an average.
            if not some or not self._is_idle(model.parameters()) or sums_of(some) != sums:
                continue
            if not (has_master_copies and some[0].element_size() < 4):
                name = type(model).__name__
                self.report(
                    f"{name} gets gradients, and no optimizer steps it. Train it, or freeze it.", place, about=name
                )


CHECK = NotStepped
