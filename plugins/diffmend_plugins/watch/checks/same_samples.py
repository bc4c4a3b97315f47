"""Several ranks train on the same samples, step after step, so the batch is smaller than it seems.

The loader's rows that reach the model are compared among the ranks of one machine. Ranks in further process groups may
share their samples on purpose, and are not judged. A random crop that differs by rank hides the fault.
"""

from __future__ import annotations

from typing import Any

import torch

from diffmend_plugins.watch.batches import Cell
from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.log import rank_and_size
from diffmend_plugins.watch.places import Place, here
from diffmend_plugins.watch.tracing import Trace

_STEPS = 4


class SameSamples(Check):
    needs_tracing = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.samples: dict[int, set[int]] = {}  # by step
        self.place: Place | None = None
        self.reason = "the run has one rank"

    def on_training_call(self, model: Any, inputs: Any, traces: list[Trace]) -> None:
        if rank_and_size()[1] == 1 or self.watcher.steps >= _STEPS:
            return
        if len(torch.distributed.distributed_c10d._world.pg_map) > 1 and not self.watcher.models.sharding():
            self.reason = "the ranks have further process groups"
            return
        self.reason = "no row could be followed from a loader"
        cells = [
            source for trace in traces for sources in trace.rows for source in sources if isinstance(source, Cell)
        ]
        if cells:
            self.place = self.place or here()
            samples = {hash(tuple(cell.row.tensors.values())) for cell in cells}
            self.samples.setdefault(self.watcher.steps, set()).update(samples)

    def on_step(self, optimizer: Any) -> None:
        if self.watcher.steps == _STEPS:
            self._compare()

    def on_close_end(self) -> None:
        if self.watcher.steps < _STEPS:
            self._compare()

    def _compare(self) -> None:
        own = [sorted(samples) for samples in self.samples.values()]
        if len(own) < 2:
            self.not_made("the run made too few steps" if own else self.reason)
            return
        others = self.watcher.log.exchange("samples", own)
        if others:
            self.made()
        # A data set of one batch gives every rank the same.
        if own in others and any(step != own[0] for step in own):
            self.report(f"Two ranks have trained on the same samples at each of {len(own)} steps.", self.place)


CHECK = SameSamples
