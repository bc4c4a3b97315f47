"""Trained tensors are missing from what is saved, or are saved as they were before the training.

What `torch.save` and safetensors' `save_file` write is matched with the trained weights by value, in any precision and
under any name. A run may save only an average of its weights, or nothing of one optimizer, such as a GAN's critic. The
verdict comes once the run has saved at two steps, or at its end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Iterator, NamedTuple

import torch

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import sample_of, weights_of
from diffmend_plugins.watch.places import Place, here

_SMALLEST = 9  # a learned weight of a loss is not meant to be saved


class _Trained(NamedTuple):
    weight: torch.Tensor
    name: str
    start: torch.Tensor  # a sample of its first values


class Unsaved(Check):
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.trained: dict[int, list[_Trained]] = {}  # by optimizer
        self.moved: set[int] = set()
        self.found: set[int] = set()  # these and the next are ids of weights
        self.stale: set[int] = set()
        self.unmatched: Counter[int] = Counter()  # the sizes of the other tensors that were saved at one step
        self.saved_at: set[int] = set()
        self.place: Place | None = None

    def on_step_begins(self, optimizer: Any) -> None:
        if id(optimizer) in self.trained or self.watcher.models.sharding():
            return
        names = self.watcher.models.names()
        # Of a table of embeddings, a script may save only the rows that it trains.
        tables = {
            id(each.weight) for each in self.watcher.models.modules.values() if isinstance(each, torch.nn.Embedding)
        }
        weights = [each for each in weights_of(optimizer) if id(each) in names and id(each) not in tables]
        weights = [each for each in weights if each.numel() >= _SMALLEST and each.requires_grad]
        self.trained[id(optimizer)] = [_Trained(each, names[id(each)], sample_of(each).clone()) for each in weights]

    def on_save(self, saved: Any) -> None:
        if not self.trained or self.watcher.steps not in self.saved_at | {self._next_round()}:
            return
        samples = defaultdict(list)
        for tensor in _tensors_in(saved):
            samples[tensor.numel()].append(sample_of(tensor).cpu())
        if not any(size >= _SMALLEST for size in samples):
            return
        if self.watcher.steps not in self.saved_at:
            self.saved_at.add(self.watcher.steps)
            self.unmatched.clear()
        self._match(samples)

    def _next_round(self) -> int:
        """After its verdict, the check costs nothing."""
        return self.watcher.steps if len(self.saved_at) < 2 else -1

    def _match(self, samples: Mapping[int, list[torch.Tensor]]) -> None:
        values = {size: {(each.dtype, *each.tolist()) for each in found} for size, found in samples.items()}
        self.unmatched.update({size: len(found) for size, found in samples.items()})
        for weight, _, start in (each for trained in self.trained.values() for each in trained):
            now, size = sample_of(weight).cpu(), weight.numel()
            if not now.equal(start.cpu().to(now.dtype)):
                self.moved.add(id(weight))
            if _is_among(now, values.get(size, set())):
                self.found.add(id(weight))
                self.unmatched[size] -= 1
                self.place = here()
            elif _is_among(start.cpu(), values.get(size, set())) and start.any():
                self.stale.add(id(weight))
                self.place = self.place or here()

    def on_step(self, optimizer: Any) -> None:
        if len(self.saved_at) > 1 and self.trained and self.watcher.steps > max(self.saved_at):
            self._judge()

    def on_end(self) -> None:
        if self.saved_at and self.trained and not self.watcher.is_cut_short:
            self._judge()
        elif not self.saved_at or self.trained:
            self.not_made("no save of whole weights was seen, from the first step to the run's own end")

    def _judge(self) -> None:
        all_trained, self.trained = self.trained.values(), {}
        for trained in all_trained:
            moved = [each for each in trained if id(each.weight) in self.moved]
            left = [each for each in moved if id(each.weight) not in self.found]
            # A tensor of the same size that matches nothing may be this one's average.
            missing = [
                each for each in left if id(each.weight) in self.stale or self.unmatched[each.weight.numel()] <= 0
            ]
            stale = [each for each in left if id(each.weight) in self.stale]
            if moved and len(left) < len(moved):
                self.made()
            if missing and len(left) < len(moved):
                count = f"{len(missing)} of {len(moved)} trained tensors"
                self.report(f"{count} are missing from what is saved, such as {missing[0].name}.", self.place)
            elif len(stale) * 2 > len(moved):
                self.report(
                    f"What is saved has the values from before the training, such as {stale[0].name}.", self.place
                )


def _is_among(sample: torch.Tensor, values: set[tuple[Any, ...]]) -> bool:
    return any((dtype, *sample.to(dtype).tolist()) in values for dtype in {value[0] for value in values})


def _tensors_in(saved: Any, depth: int = 6) -> Iterator[torch.Tensor]:
    """An optimizer's state has tensors of the weights' sizes, and is left out."""
    if isinstance(saved, torch.nn.Module):
        yield from saved.parameters()
    elif isinstance(saved, torch.Tensor) and saved.is_floating_point() and saved.layout == torch.strided:
        yield saved
    elif (
        depth
        and isinstance(saved, (Mapping, list, tuple))
        and not (isinstance(saved, Mapping) and "param_groups" in saved)
    ):
        for each in saved.values() if isinstance(saved, Mapping) else saved:
            yield from _tensors_in(each, depth - 1)


CHECK = Unsaved
