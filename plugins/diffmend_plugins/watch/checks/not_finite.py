"""A VAE's output or the loss is not finite.

A decode that overflows gives black validation pictures. An encode or a loss that does spoils the weights, or has a
gradient scaler skip every step. Decodes are watched to the end of the run, the others in its first steps.
"""

from __future__ import annotations

from typing import Any

import torch

from diffmend_plugins.watch.batches import tensors_in
from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.models import local
from diffmend_plugins.watch.places import Place, here

_MOST_ENCODES = 100


class NotFinite(Check):
    goes_on = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.encodes = 0
        self.waiting: list[tuple[torch.Tensor, Any, Place]] = []  # verdicts on their way from a GPU

    def on_loss(self, loss: Any) -> None:
        if self.watcher.is_close:
            self.made()
            # A gradient scaler starts with a factor that overflows, and halves it.
            is_spoilt = any(local(each).isnan().any() for each in tensors_in(loss))
            if is_spoilt:
                self.report(f"The loss is NaN before step {self.watcher.steps + 1}.")

    def on_encode(self, vae: Any, given: Any, result: Any) -> None:
        self.encodes += 1
        if self.watcher.is_close and self.encodes <= _MOST_ENCODES and not _is_finite(result):
            self.report("The VAE's latents are not finite, so nothing is learned from them.")

    def on_decode(self, vae: Any, given: Any, result: Any) -> None:
        verdict, done = _is_finite(result), None
        if verdict.is_cuda:  # a copy that does not block, since the script may decode at every step
            verdict, done = verdict.to("cpu", non_blocking=True), torch.cuda.Event()
            done.record(torch.cuda.current_stream(tensors_in(result)[0].device))
        elif verdict.device.type != "cpu" and not self.watcher.is_close:
            return
        self.waiting.append((verdict, done, here()))
        self._read()

    def on_step(self, optimizer: Any) -> None:
        self._read()

    def on_end(self) -> None:
        self._read()

    def _read(self) -> None:
        while self.waiting and (self.waiting[0][1] is None or self.waiting[0][1].query()):
            verdict, _, place = self.waiting.pop(0)
            self.made()
            if not verdict:
                self.report("The VAE decodes values that are not finite, which show as black.", place, "preview")


def _is_finite(result: Any) -> torch.Tensor:
    tensors = tensors_in(result)
    return tensors[0].detach().isfinite().all() if tensors else torch.tensor(True)


CHECK = NotFinite
