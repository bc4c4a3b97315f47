"""The learning rate is zero for long, so the run goes on and learns nothing.

That is for the last fifth of the steps so far, and at least 3 at the end of the run or 50 before. It usually comes from a
schedule that is shorter than the run.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.places import Place, here

_LEAST_AT_THE_END, _LEAST_BEFORE = 3, 50


class StalledRate(Check):
    impact = "recipe"
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.at_zero: dict[int, tuple[int, Place]] = {}  # for how many steps in a row, by optimizer

    def on_optimizer(self, optimizer: Any) -> None:
        self.at_zero.pop(id(optimizer), None)  # which may have been another's

    def on_step(self, optimizer: Any) -> None:
        rates = [group.get("lr") for group in optimizer.param_groups]
        if not all(isinstance(rate, (int, float)) for rate in rates):  # to read a tensor would wait for the GPU
            self.not_made("the optimizer's rate is no plain number")
            return
        self.made()
        if any(rates):
            self.at_zero.pop(id(optimizer), None)
            return
        count, place = self.at_zero.get(id(optimizer)) or (0, here())
        self.at_zero[id(optimizer)] = count + 1, place
        self._judge(_LEAST_BEFORE)

    def on_end(self) -> None:
        self._judge(_LEAST_AT_THE_END)

    def _judge(self, least: int) -> None:
        for count, place in self.at_zero.values():
            if count >= max(least, self.watcher.steps / 5):
                self.report(f"At step {self.watcher.steps}, the learning rate has been 0 for {count} steps.", place)


CHECK = StalledRate
