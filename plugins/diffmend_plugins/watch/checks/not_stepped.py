"""A whole model gets gradients, and no optimizer steps it.

If it is meant to be trained, it is not. If it is meant to be frozen, its gradients cost time and memory. A model counts if
most of its tensors ask for a gradient, since some scripts give the embeddings one for the sake of gradient checkpointing.
An optimizer that has the model may take its first step late, so that verdict waits for step 200 or the end of the run.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import sums_of, weights_of
from diffmend_plugins.watch.places import Place, here

_MOST_SAMPLES = 8
_LATEST_FIRST_STEP = 200


class NotStepped(Check):
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.stepped: set[int] = set()
        self.first_sums: dict[int, list[float]] = {}  # of some weights of each model that is idle
        # Each idle model's name and the ids of its weights. They are kept up to date, since the models may be gone at the end.
        self.idle: list[tuple[str, set[int]]] = []
        self.optimized: set[int] = set()
        self.place: Place | None = None

    def on_backward(self) -> None:
        if self.watcher.is_close:
            self.place = here()

    def on_step(self, optimizer: Any) -> None:
        if self.watcher.is_close or self.idle:
            self.stepped.update(map(id, weights_of(optimizer)))

    def on_new_step(self) -> None:
        models = self.watcher.models
        if self.watcher.is_close and not models.sharding():
            self.idle = [
                (type(each).__name__, set(map(id, each.parameters())))
                for each in models.whole()
                if self._is_idle(each)
            ]
            self.optimized = models.optimized()
        elif self.watcher.steps == _LATEST_FIRST_STEP:
            self.on_end()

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
        if not self.can_judge_models():
            self.idle = []
        self._report([each for each in self.idle if self.optimized.isdisjoint(each[1])])

    def on_end(self) -> None:
        self._report(self.idle)

    def _report(self, idle: list[tuple[str, set[int]]]) -> None:
        self.idle = [each for each in self.idle if each not in idle]
        for name, weights in idle:
            if self.stepped.isdisjoint(weights):
                message = f"{name}, with {len(weights)} tensors, gets gradients, and no optimizer has stepped it in {self.watcher.steps} steps."
                self.report(f"{message} Train it, or freeze it.", self.place, about=name)


CHECK = NotStepped
