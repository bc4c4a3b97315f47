"""The learning rate is zero for long, so the run goes on and learns nothing.

That is for the last fifth of the steps so far, and at least 3 at the end of the run or 50 before. It usually comes from a
schedule that is shorter than the run.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.places import Place, here

_LEAST_AT_THE_END, _LEAST_BEFORE = 3, 50


class ZeroRate(Check):
    impact = "recipe"
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.zero_since: dict[int, tuple[int, Place]] = {}  # by optimizer

    def on_step(self, optimizer: Any) -> None:
        rates = [group.get("lr") for group in optimizer.param_groups]
        if not all(isinstance(rate, (int, float)) for rate in rates):  # to read a tensor would wait for the GPU
            self.not_made("the optimizer's rate is no plain number")
            return
        self.made()
        if any(rates):
            self.zero_since.pop(id(optimizer), None)
            return
        if id(optimizer) not in self.zero_since:
            self.zero_since[id(optimizer)] = self.watcher.steps, here()
        self._judge(_LEAST_BEFORE)

    def on_end(self) -> None:
        self._judge(_LEAST_AT_THE_END)

    def _judge(self, least: int) -> None:
        for first, place in self.zero_since.values():
            count = self.watcher.steps - first + 1
            if count >= max(least, self.watcher.steps / 5):
                self.report(f"The learning rate is 0 from step {first} on, for {count} steps so far.", place)


CHECK = ZeroRate
