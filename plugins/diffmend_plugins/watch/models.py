"""Keeps track of a process's models and optimizers, without keeping any of them alive."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Iterator
from weakref import WeakValueDictionary

import torch
from torch.nn import Module

_SHARDING = {"DeepSpeedEngine": "DeepSpeed", "FullyShardedDataParallel": "FSDP", "FSDPModule": "FSDP"}


class Models:
    def __init__(self) -> None:
        # By their ids, since a class of the user's may compare in its own way.
        self.modules: WeakValueDictionary[int, Module] = WeakValueDictionary()
        self.optimizers: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._sharding = ""
        self._modules_searched = 0

    def whole(self) -> Iterator[Module]:
        """Yield each module that is a part of no other, and each pretrained model that such a module wraps."""
        modules = [module for module in self.modules.values() if "_modules" in vars(module)]
        parts = {id(child) for module in modules for child in module.children()}
        for module in modules:
            if id(module) not in parts:
                pretrained = list(_pretrained_in(module))
                yield from pretrained
                if module not in pretrained:
                    yield module

    def sharding(self) -> str:
        """Return what has taken the weights apart, so that an optimizer's tensors are not the model's."""
        if not self._sharding and len(self.modules) != self._modules_searched:
            self._modules_searched = len(self.modules)
            classes = {type(module) for module in self.modules.values()}
            names = {base.__name__ for each in classes for base in each.__mro__}
            self._sharding = next((kind for name, kind in _SHARDING.items() if name in names), "")
        return self._sharding

    def optimized(self) -> set[int]:
        """Return the ids of all tensors that some optimizer has."""
        return {id(weight) for optimizer in self.optimizers.values() for weight in weights_of(optimizer)}

    def names(self) -> dict[int, str]:
        """Return a name for each weight, by its id."""
        names: dict[int, str] = {}
        for model in self.whole():
            for name, weight in model.named_parameters():
                names.setdefault(id(weight), f"{type(model).__name__}.{name}")
        return names


def _pretrained_in(module: Module) -> Iterator[Module]:
    if hasattr(type(module), "save_pretrained"):
        yield module
    else:
        for child in module.children():
            yield from _pretrained_in(child)


def weights_of(optimizer: Any) -> list[torch.Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def are_nonzero(tensors: list[torch.Tensor]) -> list[bool]:
    """It waits for each device once. A sharded tensor is judged by this rank's part."""
    values = [local(tensor).coalesce().values() if tensor.is_sparse else local(tensor) for tensor in tensors]
    return [bool(each) for each in gathered([tensor.any() for tensor in values])]


def sums_of(tensors: Iterable[torch.Tensor]) -> list[float]:
    return gathered([local(tensor).sum(dtype=torch.float64) for tensor in tensors])


def gathered(results: list[torch.Tensor]) -> list[Any]:
    """Return the values of tensors of one shape, with one transfer for each device and dtype."""
    kinds = [(each.device, each.dtype) for each in results]
    values = {}
    for kind in Counter(kinds):
        values[kind] = iter(torch.stack([each for each, own in zip(results, kinds) if own == kind]).tolist())
    return [next(values[kind]) for kind in kinds]


def local(tensor: Any) -> torch.Tensor:
    """An operation on a whole `DTensor` may talk to the other ranks."""
    plain: torch.Tensor = getattr(tensor, "_local_tensor", tensor).detach()
    return plain


def sample_of(tensor: torch.Tensor, count: int = 8) -> torch.Tensor:
    """Return some values from all over the tensor, or fewer if it has fewer."""
    flat = local(tensor).reshape(-1)
    return flat[:: max(1, len(flat) // count)][:count]
