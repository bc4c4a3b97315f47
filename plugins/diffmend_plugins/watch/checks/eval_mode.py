"""A model is left in eval mode, as after a validation, and goes on training without its dropout or its batch statistics.

A model that has neither is not reported, and nor is a single layer that the script puts into eval mode by itself.
"""

from __future__ import annotations

import weakref
from typing import Any

from torch import nn

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import weights_of
from diffmend_plugins.watch.places import Place, here


class EvalMode(Check):
    impact = "recipe"
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        # Each model that was put into eval mode, with one layer that this changed.
        self.pending: dict[int, tuple[Any, Any, Place]] = {}
        self.still_off: list[tuple[nn.Module, Place]] = []

    def on_eval(self, model: nn.Module) -> None:
        changed = [layer for layer in model.modules() if layer.training and layer is not model and _minds(layer)]
        if changed and any(weight.requires_grad for weight in model.parameters()):
            self.pending[id(model)] = weakref.ref(model), weakref.ref(changed[0]), here()

    def on_backward(self) -> None:
        self.still_off = []
        for key, (model, layer, place) in list(self.pending.items()):
            if model() is None or layer() is None or model().training or layer().training:
                del self.pending[key]
            else:
                self.still_off.append((model(), place))

    def on_step(self, optimizer: Any) -> None:
        """A GAN's critic may rest in eval mode while the other optimizer steps."""
        self.made()
        for model, place in self.still_off:
            stepped = {id(weight) for weight in weights_of(optimizer) if weight.grad is not None}
            if not stepped.isdisjoint(map(id, model.parameters())):
                self.pending.pop(id(model), None)
                name, step = type(model).__name__, self.watcher.steps
                self.report(f"This leaves {name} in eval mode, in which it is trained at step {step}.", place)
        self.still_off = []


def _minds(layer: nn.Module) -> bool:
    if isinstance(layer, nn.modules.dropout._DropoutNd):
        return layer.p > 0
    rates = [value for name, value in vars(layer).items() if "drop" in name and isinstance(value, float)]
    return isinstance(layer, nn.modules.batchnorm._BatchNorm) or any(rates)


CHECK = EvalMode
