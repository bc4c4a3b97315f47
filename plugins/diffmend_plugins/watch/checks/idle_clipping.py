"""Clipping does not do what was asked.

It gets no gradient, as from an iterator that is used up or before the backward pass. Or it comes after the step, or gets
gradients that a `GradScaler` has not yet unscaled, or counts gradients that no optimizer uses into the norm.
"""

from __future__ import annotations

from collections import Counter
from typing import Any

from torch import Tensor

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import are_nonzero, weights_of
from diffmend_plugins.watch.places import Place, here


class IdleClipping(Check):
    impact = "recipe"

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.idle: Counter[Place] = Counter()  # how often in a row
        self.worked: set[Place] = set()
        self.is_scaled = False
        self.stepped: set[int] = set()  # the weights that were updated since the last backward pass

    def on_scale(self, scaler: Any) -> None:
        self.is_scaled = scaler.is_enabled()

    def on_unscale(self) -> None:
        self.is_scaled = False

    def on_backward(self) -> None:
        self.stepped.clear()

    def on_step(self, optimizer: Any) -> None:
        self.stepped.update(map(id, weights_of(optimizer)))

    def on_clip(self, weights: list[Tensor], limit: Any) -> None:
        if limit == float("inf") or self.watcher.models.sharding():  # the first only measures the norm
            return
        self.made()
        place, clipped = here(), [weight for weight in weights if weight.grad is not None]
        if clipped and not self.stepped.issuperset(map(id, clipped)):
            self.worked.add(place)
            self._judge(clipped, limit)
        elif not weights or place not in self.worked:
            self.idle[place] += 1
        if self.idle[place] > 1:
            reason = (
                "it does not stand between the backward pass and the step"
                if clipped
                else "no weight that it gets has a gradient"
            )
            self.report(f"Clipping does nothing, since {reason if weights else 'it gets no weights'}.")

    def _judge(self, clipped: list[Tensor], limit: Any) -> None:
        if self.is_scaled and isinstance(limit, (int, float)) and limit < 128:  # a larger one may be scaled itself
            self.report("Gradients are clipped before they are unscaled, so every step is clipped to almost nothing.")
        optimized = self.watcher.models.optimized()
        unused: list[Any] = [weight.grad for weight in clipped if id(weight) not in optimized]
        # Where none is an optimizer's, those are master copies.
        if len(unused) < len(clipped) and any(are_nonzero(unused)):
            self.report(
                f"The norm that is clipped counts the gradients of {len(unused)} tensors that no optimizer has."
            )

    def on_close_end(self) -> None:
        if not (self.worked or self.idle):
            sharding = self.watcher.models.sharding()
            self.not_made(f"{sharding} clips in its own way" if sharding else "the run does not clip")


CHECK = IdleClipping
