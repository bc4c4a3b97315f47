"""The checks of `watch`, one in each module. The module's docstring is what `diffmend explain` says of it.

A check has a method `on_EVENT` for each event that it wants. `hooks.py` and `tracing.py` say what each event brings.
"""

from __future__ import annotations

import os
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from diffmend_plugins.watch.log import rank_and_size
from diffmend_plugins.watch.places import Place, here

if TYPE_CHECKING:
    from diffmend_plugins.watch.watcher import Watcher

_LEAST_STEPS = 3  # behind a layer that starts with zeros and a rate that starts at 0, the third has the first gradient


class Check:
    impact = "model"
    goes_on = False  # whether it gets events after the first steps
    needs_tracing = False

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self.name = type(self).__module__.rpartition(".")[2].replace("_", "-")
        self.is_on = True
        self._reported: set[object] = set()
        self._state: tuple[str, str] | None = None

    def report(self, message: str, place: Place | None = None, impact: str = "", about: str = "") -> None:
        """It is said once for each place, and for each thing that it is `about`."""
        file, line = place = place or here()
        if (place, about) not in self._reported:
            self._reported.add((place, about))
            finding = {"check": self.name, "severity": "silent", "impact": impact or self.impact}
            finding.update(file=os.path.abspath(file), line=line, message=message)  # type: ignore[call-overload]
            self.watcher.log.write(finding=finding, about=about)
        if not self._state:
            self.made()

    def made(self, detail: str = "") -> None:
        self._set_state("made", detail)

    def not_made(self, reason: str) -> None:
        self._set_state("not made", reason)

    def can_judge_models(self) -> bool:
        """For a check that holds whole models against the optimizers. This also says whether the check is made."""
        sharding = self.watcher.models.sharding()
        if sharding:
            self.not_made(f"{sharding} gives the optimizer other tensors than the model's")
        elif self.watcher.steps < _LEAST_STEPS:
            self.not_made("the run made too few steps")
        else:
            self.made()
        return not sharding and self.watcher.steps >= _LEAST_STEPS

    def switch_off(self, error: Exception) -> None:
        if self.is_on:
            self.is_on = False
            self._set_state("switched off", f"it failed with {error!r}"[:300])

    def _set_state(self, state: str, detail: str) -> None:
        if (state, detail) != self._state:
            self._state = state, detail
            self.watcher.log.write(check=self.name, state=state, detail=detail, rank=rank_and_size()[0])


def all_checks() -> list[type[Check]]:
    modules = [import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)]
    return [module.CHECK for module in modules]
