"""The ranks' weights drift apart, so each trains a model of its own, and the one that is saved has seen only its share.

The model that runs is not the wrapped one, or some trained weights lie outside it. The ranks of one machine are compared
after steps 2 and 12. Sharded weights are not judged.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.log import rank_and_size
from diffmend_plugins.watch.models import sums_of, weights_of

_STEPS = (2, 12)


class DriftingRanks(Check):
    def on_step(self, optimizer: Any) -> None:
        if self.watcher.steps not in _STEPS:
            return
        reason = self._reason_not_to_judge(optimizer)
        if reason:
            self.not_made(reason)
            return
        names = self.watcher.models.names()
        weights = [weight for weight in weights_of(optimizer) if weight.requires_grad]
        labels = [f"{names.get(id(weight), 'a tensor')} of shape {list(weight.shape)}" for weight in weights]
        sums = list(map(repr, sums_of(weights)))
        topic = f"weights{self.watcher.steps}.{self.watcher.number_of(optimizer)}"
        for other_labels, other_sums in self.watcher.log.exchange(topic, [labels, sums]):
            if other_labels == labels:  # the stages of a pipeline have other weights
                self.made()
                apart = [label for label, own, other in zip(labels, sums, other_sums) if own != other]
                if apart:
                    count = f"{len(apart)} of {len(labels)} trained tensors"
                    self.report(f"After step {self.watcher.steps}, {count} differ between ranks, such as {apart[0]}.")

    def _reason_not_to_judge(self, optimizer: Any) -> str:
        if rank_and_size()[1] == 1:
            return "the run has one rank"
        sharding = self.watcher.models.sharding()
        if sharding:
            return f"{sharding} shards the weights"
        if any(
            hasattr(weight, "_local_tensor") or hasattr(weight, "tensor_model_parallel")
            for weight in weights_of(optimizer)
        ):
            return "the weights are sharded"
        return ""


CHECK = DriftingRanks
