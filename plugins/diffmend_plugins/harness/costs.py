"""What a training script spends on its caches. It changes classes for good, so use it in a forked process only."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any, Iterator

import torch
from accelerate import Accelerator

from diffmend_plugins.harness.spying import after, around


@dataclass
class Costs:
    """Up to the first backward pass."""

    encoder_passes: int = 0
    encoded_captions: int = 0
    cached_bytes: int = 0  # of the storages that the lists and dicts of the script's `main` keep alive


def watch_costs() -> Costs:
    costs, first_embedding = Costs(), []

    def embedded(_: Any, module: torch.nn.Module, tokens: torch.Tensor) -> None:
        first_embedding.append(module)
        if module is first_embedding[0] and not costs.cached_bytes:
            costs.encoder_passes += 1
            costs.encoded_captions += len(tokens)

    def backward(real: Any, *args: Any, **kwargs: Any) -> None:
        frame: Any = sys._getframe()
        while frame.f_code.co_name != "main":
            frame = frame.f_back
        containers = [value for value in frame.f_locals.values() if isinstance(value, (list, dict))]
        storages = {each.data_ptr(): each.nbytes() for each in _storages(containers)}
        costs.cached_bytes = costs.cached_bytes or sum(storages.values())
        real(*args, **kwargs)

    after(torch.nn.Embedding, "forward", embedded)
    around(Accelerator, "backward", backward)
    return costs


def _storages(value: Any) -> Iterator[torch.UntypedStorage]:
    if isinstance(value, (list, tuple, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _storages(each)
    elif type(value) is torch.Tensor:
        yield value.untyped_storage()
    elif hasattr(value, "logvar"):  # a distribution of latents
        yield from _storages(vars(value))
