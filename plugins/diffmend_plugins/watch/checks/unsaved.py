"""Trained tensors are missing from what is saved, or are saved as they were before the training.

What `torch.save` and safetensors' `save_file` write is matched with the trained weights by value, in any precision and
under any name. A run may save only an average of its weights, or nothing of one optimizer, such as a GAN's critic, or an
adapter that is merged into its base. A head that is dropped on purpose cannot be told from one that is forgotten. The
verdict comes once the run has saved most of its weights and has saved at two steps, or else at its end.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any, Iterator

import torch

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import gathered, sample_of, weights_of
from diffmend_plugins.watch.places import Place, here

_SMALLEST = 9  # values in a tensor; a learned weight of a loss is not meant to be saved
_ROUNDS = 2  # a script may save one part early, and the rest later
_MOST_FROZEN = 200
_LOOKS = (3, 12)  # the steps after which it notes what has moved


class _Trained:
    def __init__(self, weight: torch.Tensor, name: str) -> None:
        self.weight = weight
        self.name = name
        self.start = sample_of(weight).clone()
        self.has_moved = self.is_saved = self.is_saved_untrained = False


class Unsaved(Check):
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.trained: dict[int, list[_Trained]] = {}  # by optimizer
        self.unmatched: Counter[int] = Counter()  # the sizes of the other tensors that were saved at one step
        self.frozen: list[
            tuple[int, torch.Tensor]
        ] = []  # the size and a sample of each matrix beside the trained ones
        self.may_be_merged = False
        self.rounds, self.last_round = 0, -1
        self.place: Place | None = None
        self.is_done = False

    @property
    def _all(self) -> list[_Trained]:
        return [each for trained in self.trained.values() for each in trained]

    def on_step_begins(self, optimizer: Any) -> None:
        models = self.watcher.models
        if self.is_done or id(optimizer) in self.trained or models.sharding():
            return
        names = models.names()
        # Of a table of embeddings, a script may save only the rows that it trains.
        tables = {id(each.weight) for each in models.modules.values() if isinstance(each, torch.nn.Embedding)}
        weights = [each for each in weights_of(optimizer) if id(each) in names and id(each) not in tables]
        weights = [each for each in weights if each.numel() >= _SMALLEST and each.requires_grad]
        self.trained[id(optimizer)] = [_Trained(each, names[id(each)]) for each in weights]
        for model in models.whole():
            if not set(map(id, weights)).isdisjoint(map(id, model.parameters())):
                frozen = [
                    each for each in model.parameters() if not (each.requires_grad or each.is_meta) and each.dim() > 1
                ]
                self.frozen += [(each.numel(), sample_of(each).clone()) for each in frozen[:_MOST_FROZEN]]

    def on_new_step(self) -> None:
        if self.watcher.steps in _LOOKS:
            self._note_what_has_moved()
        has_just_saved = self.rounds >= _ROUNDS and self.last_round == self.watcher.steps - 1 and not self.is_done
        if has_just_saved and sum(each.is_saved or each.is_saved_untrained for each in self._all) * 2 >= len(
            self._all
        ):
            self._judge()

    def _note_what_has_moved(self) -> None:
        still = [each for each in self._all if not each.has_moved]
        for each, has_moved in zip(still, gathered([~_is_at_start(each) for each in still])):
            each.has_moved = has_moved

    def on_save(self, saved: Any) -> None:
        samples = defaultdict(list)
        for tensor in _tensors_in(saved) if self.trained else ():
            samples[tensor.numel()].append(sample_of(tensor).cpu())
        if max(samples, default=0) < _SMALLEST:
            return
        if self.watcher.steps != self.last_round:
            self.rounds, self.last_round = self.rounds + 1, self.watcher.steps
            self.unmatched.clear()
        self.unmatched.update({size: len(found) for size, found in samples.items()})
        self._note_what_has_moved()
        values = {size: {(each.dtype, *each.tolist()) for each in found} for size, found in samples.items()}
        for each in self._all:
            self._match(each, values.get(each.weight.numel(), set()))
        changed = [size for size, start in self.frozen if size in values and not _is_among(start, values[size])]
        self.may_be_merged = self.may_be_merged or any(self.unmatched[size] > 0 for size in changed)

    def _match(self, trained: _Trained, values: set[tuple[Any, ...]]) -> None:
        """A script may also copy an average that was never updated over its weights, and save those."""
        if _is_among(sample_of(trained.weight), values) and not (trained.has_moved and _is_at_start(trained)):
            trained.is_saved = True
        elif _is_among(trained.start, values):
            trained.is_saved_untrained = True
        else:
            return
        self.unmatched[trained.weight.numel()] -= 1
        self.place = here()

    def on_end(self) -> None:
        if self.rounds and not (self.is_done or self.watcher.is_cut_short):
            self._judge()
        elif not self.is_done:
            sharding = self.watcher.models.sharding()
            self.not_made(f"{sharding} shards the weights" if sharding else "the run has not come to save its weights")

    def _judge(self) -> None:
        """From here on, the check costs nothing."""
        all_trained, self.trained, self.is_done = self.trained.values(), {}, True
        for trained in all_trained:
            moved = [each for each in trained if each.has_moved]
            left = [each for each in moved if not each.is_saved]
            untrained = [each for each in left if each.is_saved_untrained]
            # A saved tensor of the same size that matches nothing may be this one's average.
            missing = [
                each for each in left if not each.is_saved_untrained and self.unmatched[each.weight.numel()] <= 0
            ]
            if len(untrained) * 2 > len(moved):
                self.report(
                    f"Trained tensors are saved as they were at the start, such as {untrained[0].name}.", self.place
                )
            elif missing and len(left) < len(moved) and not self.may_be_merged:
                message = f"At least {len(missing)} trained tensors are missing from what is saved, such as {missing[0].name}."
                self.report(message, self.place)
            elif len(left) < len(moved):
                self.made()


def _is_at_start(trained: _Trained) -> torch.Tensor:
    now = sample_of(trained.weight)
    return (now == trained.start.to(now)).all()


def _is_among(sample: torch.Tensor, values: set[tuple[Any, ...]]) -> bool:
    return any((dtype, *sample.to(dtype).tolist()) in values for dtype in {value[0] for value in values})


def _tensors_in(saved: Any, depth: int = 6) -> Iterator[torch.Tensor]:
    """An optimizer's state has tensors of the weights' sizes, and is left out."""
    if isinstance(saved, torch.nn.Module):
        yield from saved.parameters()
    elif isinstance(saved, torch.Tensor):
        if saved.is_floating_point() and saved.layout == torch.strided:
            yield saved
    elif depth and isinstance(saved, Mapping) and "param_groups" not in saved:
        yield from _tensors_in(list(saved.values()), depth)
    elif depth and isinstance(saved, (list, tuple)):
        for each in saved:
            yield from _tensors_in(each, depth - 1)


CHECK = Unsaved
