"""Tells which model a tensor of the optimizer belongs to. It watches for good: use it in a forked process."""

from __future__ import annotations

from collections import Counter
from typing import Any
from weakref import WeakSet

from diffusers import ModelMixin
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import PreTrainedModel

from diffmend_plugins.tracer.aside import aside

MODELS = (ModelMixin, PreTrainedModel)
NO_MODEL = "no model"


class Owners:
    """It knows the models that are built after it."""

    def __init__(self) -> None:
        self._models: WeakSet[nn.Module] = WeakSet()
        self._names: dict[int, tuple[str, str]] = {}
        register_module_module_registration_hook(self._note)

    def _note(self, module: nn.Module, *_: object) -> None:
        if isinstance(module, MODELS):
            self._models.add(module)

    def of(self, weight: Tensor) -> tuple[str, str]:
        """The class of its model, and its name there."""
        if id(weight) not in self._names:
            # One model may hold another, and the outer one names the weights of both.
            for model in sorted(self._models, key=lambda model: len(list(model.modules()))):
                for name, each in model.named_parameters():
                    self._names[id(each)] = type(model).__name__, name
        return self._names.setdefault(id(weight), (NO_MODEL, f"a tensor of shape {tuple(weight.shape)}"))


def models_without_gradient() -> dict[str, int]:
    """A dict that each step brings up to date: the models of which the optimizer holds tensors, and none has had a gradient.

    Single tensors do not count, since sound scripts have unused layers, and frozen weights beside a LoRA. Nor does a
    step at a rate of 0, by which they stop a text encoder.
    """
    owners = Owners()
    found: dict[str, int] = {}
    reached: set[str] = set()

    @aside()
    def look(optimizer: Any, *_: Any) -> None:
        held: Counter[str] = Counter()
        for group in optimizer.param_groups:
            for weight in group["params"]:
                model, _name = owners.of(weight)
                if group["lr"]:
                    held[model] += 1
                if weight.grad is not None:
                    reached.add(model)
        found.update(held)
        for model in reached:
            found.pop(model, None)

    register_optimizer_step_pre_hook(look)
    return found
