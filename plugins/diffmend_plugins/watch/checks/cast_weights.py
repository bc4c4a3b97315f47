"""Trained weights are cast from float32 to half precision in the middle of the run, as by a validation pipeline.

That rounds away what they have learned, even if they are cast back. A cast after the last step is fine. It sees a model's `to`
and `half`, and not an assignment to a weight's `data`.
"""

from __future__ import annotations

import weakref
from typing import Any

import torch

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import weights_of
from diffmend_plugins.watch.places import Place, here


class CastWeights(Check):
    impact = "recipe"
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.in_float32: dict[int, tuple[Any, set[int]]] = {}  # each optimizer, with the ids of such weights
        self.pending: tuple[str, Place] | None = None

    def on_step(self, optimizer: Any) -> None:
        if id(optimizer) not in self.in_float32:
            weights = {
                id(each) for each in weights_of(optimizer) if each.dtype == torch.float32 and each.requires_grad
            }
            self.in_float32[id(optimizer)] = weakref.ref(optimizer), weights
            if self.watcher.models.sharding() != "DeepSpeed":
                self.made()

    def on_cast(self) -> None:
        for optimizer, in_float32 in self.in_float32.values():
            weights = weights_of(optimizer()) if optimizer() and not self.pending else []
            # Some scripts move a frozen model at every step, so this looks at no more than a few dozen.
            for weight in weights[:: max(1, len(weights) // 32)]:
                if id(weight) in in_float32 and weight.element_size() < 4:
                    self.pending = str(weight.dtype), here()

    def on_backward(self) -> None:
        if self.pending:
            dtype, place = self.pending
            self.report(f"After step {self.watcher.steps}, this casts trained weights from float32 to {dtype}.", place)
            self.pending = None

    def on_end(self) -> None:
        """The cast may keep the next step from coming to its backward pass."""
        if self.watcher.is_cut_short:
            self.on_backward()

    def on_optimizer(self, optimizer: Any) -> None:
        self.in_float32.pop(id(optimizer), None)
        self.pending = None


CHECK = CastWeights
