"""The model is trained on the same noise again.

Either two draws have the same values, as when a generator is seeded anew at each step, or one draw serves three steps.
The noise of a VAE's sample does not count, since a cache of latents keeps it.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.marks import Draw
from diffmend_plugins.watch.tracing import Trace

_MOST_STEPS = 2  # that one draw may serve, as it does two optimizers in turn


class RepeatedNoise(Check):
    needs_tracing = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.first: dict[tuple[float, ...], Draw] = {}  # by its values
        self.steps: dict[Draw, set[int]] = {}

    def on_training_call(self, model: Any, inputs: Any, traces: list[Trace]) -> None:
        noisy = next(((each, trace) for each, trace in zip(inputs, traces) if trace.marked(Draw)), None)
        # Data that was itself drawn, once, comes to a model with labels and not with timesteps.
        if not noisy or len(inputs) < 2:
            return
        self.made()
        draws = noisy[1].marked(Draw)
        repeated = []
        for draw in draws:
            self.steps.setdefault(draw, set()).add(self.watcher.steps)
            is_twin = self.first.setdefault(tuple(draw.sample.tolist()), draw) is not draw
            if is_twin or (len(self.steps[draw]) > _MOST_STEPS and draw.size == noisy[0].numel()):
                repeated.append(draw)
        if len(repeated) == len(draws):
            self.report(f"The noise of step {self.watcher.steps + 1} is that of an earlier step.", repeated[-1].place)

    def on_close_end(self) -> None:
        if not self.steps:
            self.not_made("no model was given noise that the script had drawn")
        self.first.clear()
        self.steps.clear()


CHECK = RepeatedNoise
