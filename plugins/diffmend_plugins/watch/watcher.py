"""Hands each event of one process to the checks, counts the steps, and ends the close watching of the first ones."""

from __future__ import annotations

import atexit
import multiprocessing.util
import os
import sys
from collections import defaultdict
from typing import Any, Callable

from diffmend_plugins.watch.checks import Check, all_checks
from diffmend_plugins.watch.log import Log
from diffmend_plugins.watch.models import Models
from diffmend_plugins.watch.places import Place, here
from diffmend_plugins.watch.tracing import Tracer

CLOSE_STEPS = 12
_MOST_CLOSE_BACKWARDS = 1000  # a run whose optimizer is not torch's, or never steps, must get its speed back too


class Watcher:
    def __init__(self, folder: str, last_step: int) -> None:
        self.log = Log(folder)
        self.last_step = last_step
        self.models = Models()
        self.steps = 0  # of the optimizer that has made the most
        self.backwards = 0
        self.is_close = True
        self.is_cut_short = False
        self.places: dict[int, Place] = {}  # where each optimizer was made, by its id
        self.tracer = Tracer(self.tell, self.fail)
        self.checks = [check(self) for check in all_checks()]
        self._steps_of: dict[int, int] = defaultdict(int)
        self._listeners: dict[str, list[tuple[Check, Callable[..., None]]]] = {}
        self._has_begun = self._has_ended = False
        self._process = os.getpid()

    def tell(self, event: str, *details: Any) -> None:
        """A check that fails is switched off, and the run goes on."""
        if event not in self._listeners:
            listening = [check for check in self.checks if hasattr(check, f"on_{event}")]
            self._listeners[event] = [(check, getattr(check, f"on_{event}")) for check in listening]
        for check, listener in self._listeners[event]:
            if check.is_on and (self.is_close or check.goes_on or event in ("close_end", "end")):
                try:
                    listener(*details)
                except Exception as error:
                    check.switch_off(error)

    def fail(self, error: Exception, is_of_tracing: bool = True) -> None:
        """What several checks rest on has failed."""
        self.tracer.stop()
        for check in self.checks:
            if check.needs_tracing or not is_of_tracing:
                check.switch_off(error)

    def number_of(self, optimizer: Any) -> int:
        """Return its place among the optimizers, which is the same on every rank."""
        return list(self._steps_of).index(id(optimizer))

    def optimizer_made(self, optimizer: Any) -> None:
        self.models.optimizers[id(optimizer)] = optimizer
        self.places[id(optimizer)] = here()
        self._steps_of[id(optimizer)] = self.steps  # the next fold goes on counting
        self.tracer.start()
        self.tell("optimizer", optimizer)

    def backward_begins(self) -> None:
        self._begin()
        self.backwards += 1
        self.tracer.start(is_training=True)
        self.tell("backward")
        if self.is_close and self.backwards > _MOST_CLOSE_BACKWARDS:
            self._end_close_watching()

    def stepped(self, optimizer: Any) -> None:
        self._begin()
        self._steps_of[id(optimizer)] += 1
        is_new = self._steps_of[id(optimizer)] > self.steps
        self.steps += is_new
        self.tell("step", optimizer)
        if is_new:
            self.tell("new_step")
        if is_new and self.steps & (self.steps - 1) == 0:  # so that a run which is killed has left a count
            self.log.write(steps=self.steps)
        if self.is_close and self.steps >= CLOSE_STEPS:
            self._end_close_watching()
        if self.last_step and self.steps >= self.last_step:
            self._cut_short()

    def _begin(self) -> None:
        if not self._has_begun:
            self._has_begun = True
            self.log.write(steps=0)
            atexit.register(self.end)
            multiprocessing.util.Finalize(None, self.end, exitpriority=0)  # a forked process skips `atexit`

    def _end_close_watching(self) -> None:
        self.tracer.stop()
        self.is_close = False
        self.tell("close_end")
        self.models.modules.clear()

    def end(self) -> None:
        if self._has_ended or self._process != os.getpid():
            return
        self._has_ended = True
        self.is_cut_short = self.is_cut_short or hasattr(sys, "last_value")  # by an exception
        if self.is_close:
            self._end_close_watching()
        self.tell("end")
        self.log.write(steps=self.steps)

    def _cut_short(self) -> None:
        """It leaves without the script's `finally` blocks, which could save over the output of a whole run."""
        self.is_cut_short = True
        self.end()
        self.log.wait_for_the_end()
        for worker in multiprocessing.active_children():  # those of the loaders
            worker.terminate()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)
