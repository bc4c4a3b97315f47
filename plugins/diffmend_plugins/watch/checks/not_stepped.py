"""A whole model gets gradients, and no optimizer steps it.

If it is meant to be trained, it is not. If it is meant to be frozen, its gradients cost time and memory. A model counts if
most of its tensors ask for a gradient, since some scripts give the embeddings one for the sake of gradient checkpointing.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import sums_of, weights_of
from diffmend_plugins.watch.places import Place, here

_MOST_SAMPLES = 8


class NotStepped(Check):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.stepped: set[int] = set()
        self.first_sums: dict[int, list[float]] = {}  # of some weights of each model that is idle
        self.idle: list[str] = []  # kept up to date, since the models may be gone when the run ends
        self.place: Place | None = None

    def on_backward(self) -> None:
        self.place = here()

    def on_step(self, optimizer: Any) -> None:
        self.stepped.update(map(id, weights_of(optimizer)))

    def on_new_step(self) -> None:
        if not self.watcher.models.sharding():
            self.idle = [type(model).__name__ for model in self.watcher.models.whole() if self._is_idle(model)]

    def _is_idle(self, model: Any) -> bool:
        weights = list(model.parameters())
        if not self.stepped.isdisjoint(map(id, weights)) or sum(each.requires_grad for each in weights) * 2 <= len(
            weights
        ):
            return False
        reached = [weight for weight in weights if weight.grad is not None]
        if not (reached or id(model) in self.first_sums):
            return False
        # A model that moves is an average, or is updated by hand or from master copies. Those may move it too little.
        sums = sums_of(weights[-_MOST_SAMPLES:])
        has_master_copies = weights[0].element_size() < 4 and not self.stepped.issubset(self.watcher.models.names())
        return self.first_sums.setdefault(id(model), sums) == sums and not has_master_copies

    def on_close_end(self) -> None:
        if self.can_judge_models():
            for name in self.idle:
                self.report(
                    f"{name} gets gradients, and no optimizer steps it. Train it, or freeze it.",
                    self.place,
                    about=name,
                )


CHECK = NotStepped
