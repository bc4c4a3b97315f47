"""Holds the LoRA layers that were trained against those that a pipeline loads. It watches for good: use it in a forked process."""

from __future__ import annotations

import math
from typing import Any, Iterable, NamedTuple

from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_pre_hook

from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.owners import Owners
from diffmend_plugins.tracer.recorder import digest


class _Layer(NamedTuple):
    name: str
    down: Tensor  # the first of its two matrices, by which it is known again
    strength: float


def _layers_in(models: Iterable[nn.Module]) -> list[_Layer]:
    """One model may hold another, and the outer one names the layers of both."""
    layers = {}
    for model in sorted(models, key=lambda model: len(list(model.modules()))):
        modules: Iterable[tuple[str, Any]] = model.named_modules()
        for name, module in modules:
            for adapter, down in getattr(module, "lora_A", {}).items():
                layers[down] = _Layer(f"{type(model).__name__}'s {name}", down.weight, module.scaling[adapter])
    return list(layers.values())


class Adapters:
    def __init__(self) -> None:
        self.trained: list[_Layer] = []
        self._owners = Owners()
        register_optimizer_step_pre_hook(self._note)

    @aside()
    def _note(self, optimizer: Any, *_: Any) -> None:
        """DeepSpeed steps other tensors than the model's, and FSDP parts of them, so the list stays empty there."""
        if self.trained:
            return
        stepped = {id(weight) for group in optimizer.param_groups for weight in group["params"]}
        layers = [layer for layer in _layers_in(self._owners.models) if id(layer.down) in stepped]
        self.trained = [layer for layer in layers if not hasattr(layer.down, "full_tensor")]

    def unlike(self, pipeline: Any) -> str:
        """Return how the pipeline's adapter differs from the trained one, or an empty string."""
        parts = [part for part in pipeline.components.values() if isinstance(part, nn.Module)]
        loaded = {(layer.name, digest(layer.down.half())): layer.strength for layer in _layers_in(parts)}
        shares = {}
        for layer in self.trained:
            shares[layer.name] = loaded.get((layer.name, digest(layer.down.half())), 0) / layer.strength
        missing = [name for name, share in shares.items() if not share]
        if missing:
            return f"its pipeline does not load {len(missing)} of {len(shares)} trained layers, such as {missing[0]}"
        for name, share in shares.items():
            if not math.isclose(share, 1):
                return f"its pipeline loads the adapter at {share:.3g} times its trained strength, in {name}"
        return ""
