"""Tells which model a tensor of the optimizer belongs to. It watches for good: use it in a forked process."""

from __future__ import annotations

from weakref import WeakSet

from diffusers import ModelMixin
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook
from transformers import PreTrainedModel

MODELS = (ModelMixin, PreTrainedModel)
NO_MODEL = "no model"


class Owners:
    """It knows the models that are built after it."""

    def __init__(self) -> None:
        self.models: WeakSet[nn.Module] = WeakSet()
        self._names: dict[int, tuple[str, str]] = {}
        register_module_module_registration_hook(self._note)

    def _note(self, module: nn.Module, *_: object) -> None:
        if isinstance(module, MODELS):
            self.models.add(module)

    def of(self, weight: Tensor) -> tuple[str, str]:
        """The class of its model, and its name there."""
        if id(weight) not in self._names:
            # One model may hold another, and the outer one names the weights of both.
            for model in sorted(self.models, key=lambda model: len(list(model.modules()))):
                for name, each in model.named_parameters():
                    self._names[id(each)] = type(model).__name__, name
        return self._names.setdefault(id(weight), (NO_MODEL, f"a tensor of shape {tuple(weight.shape)}"))
