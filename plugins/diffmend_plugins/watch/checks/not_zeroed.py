"""Gradients are never zeroed, so each step takes the sum of all gradients so far.

A weight counts if it keeps its gradient from one step of its optimizer to the next, through every backward pass in
between.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import are_nonzero, weights_of


class NotZeroed(Check):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        # For each optimizer, the weights that still have the gradient of its last step, with that gradient's version.
        self.carried: dict[int, list[tuple[Any, int, int]]] = {}
        self.backwards: dict[int, int] = {}

    def on_optimizer(self, optimizer: Any) -> None:
        self.carried.pop(id(optimizer), None)  # which may have been another's

    def on_backward(self) -> None:
        for key, carried in self.carried.items():
            # A gradient that is assigned, as to a master copy, is another tensor each time.
            same = [each for each in carried if each[0].grad is not None and id(each[0].grad) == each[1]]
            self.carried[key] = [each for each, stays in zip(same, are_nonzero([w.grad for w, *_ in same])) if stays]

    def on_step(self, optimizer: Any) -> None:
        sharding = self.watcher.models.sharding()
        if sharding == "DeepSpeed":
            self.not_made("DeepSpeed clears the gradients itself")
            return
        key, weights = id(optimizer), weights_of(optimizer)
        if key in self.carried and self.watcher.backwards > self.backwards[key]:
            self.made()
            owned = self.watcher.models.names() if self.carried[key] else {}
            summed = [
                w for w, gradient, version in self.carried[key] if _has_grown(w, gradient, version) and id(w) in owned
            ]
            if summed:
                count = f"{len(summed)} of the optimizer's {len(weights)} tensors"
                self.report(f"The gradients of {count} are not zeroed between steps, such as {owned[id(summed[0])]}.")
        self.carried[key] = [(w, id(w.grad), w.grad._version) for w in weights if w.grad is not None]
        self.backwards[key] = self.watcher.backwards

    def on_close_end(self) -> None:
        self.carried.clear()


def _has_grown(weight: Tensor, gradient: int, version: int) -> bool:
    return weight.grad is not None and id(weight.grad) == gradient and weight.grad._version > version


CHECK = NotZeroed
