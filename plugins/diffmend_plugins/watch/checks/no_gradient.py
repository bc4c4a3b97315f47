"""A whole model that an optimizer is to train gets no gradient.

It runs under `no_grad`, its output is detached or not used, or gradient checkpointing cuts it off. One tensor with a
gradient clears a model, since a LoRA starts with zeros. Frozen weights in an optimizer do not count, and nor do those at
a rate of 0. A model that is first used after the first steps looks the same.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import are_nonzero, weights_of
from diffmend_plugins.watch.places import Place, here


class NoGradient(Check):
    # For `audit`. Its scripts mean to train each model that the optimizer has, and its probe leaves gradients of zero.
    is_strict = False

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.places: dict[int, Place] = {}  # where the optimizer of each weight was made
        self.reached: set[int] = set()
        self.step_place: Place | None = None
        # It is kept up to date, since the models may be gone when the run ends.
        self.starved: list[tuple[str, int, Place]] = []

    def on_step_begins(self, optimizer: Any) -> None:
        self.step_place = here()
        self._look_at(optimizer)

    def on_step(self, optimizer: Any) -> None:
        """A closure makes the gradients within the step."""
        self._look_at(optimizer)

    def _look_at(self, optimizer: Any) -> None:
        place = self.watcher.places.get(id(optimizer)) or here()
        for group in optimizer.param_groups:
            if group.get("lr") != 0:
                self.places.update(
                    {id(each): place for each in group["params"] if each.requires_grad or self.is_strict}
                )
        weights: list[Any] = [each for each in weights_of(optimizer) if id(each) not in self.reached]
        weights = [weight for weight in weights if weight.grad is not None]
        for weight, is_nonzero in zip(weights, are_nonzero([weight.grad for weight in weights])):
            if is_nonzero or self.is_strict:
                self.reached.add(id(weight))

    def on_new_step(self) -> None:
        self.starved = []
        for model in self.watcher.models.whole():
            trained = [id(weight) for weight in model.parameters() if id(weight) in self.places]
            if trained and self.reached.isdisjoint(trained):
                self.starved.append((type(model).__name__, len(trained), self.places[trained[0]]))

    def on_close_end(self) -> None:
        if not self.can_judge_models():
            return
        if not self.reached:
            message = (
                "No weight has a gradient at this step, so nothing is trained. Is it zeroed after the backward pass?"
            )
            self.report(message, self.step_place)
            return
        for name, count, place in self.starved:
            message = (
                f"{name} has {count} tensors in the optimizer, and none got a gradient in {self.watcher.steps} steps."
            )
            self.report(message, place, about=name)


CHECK = NoGradient
