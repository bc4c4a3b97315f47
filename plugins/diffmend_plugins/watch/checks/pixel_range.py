"""A VAE of diffusers is given pixels in another range than -1 to 1, such as 0 to 1 or 0 to 255.

Bright pictures have no negative pixel either, so the range 0 to 1 is reported only if four batches in a row, or all
that the run has, come close to 0 and never go below it.
"""

from __future__ import annotations

from typing import Any

import torch

from diffmend_plugins.watch.batches import tensors_in
from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.marks import Draw
from diffmend_plugins.watch.places import Place, here

_BATCHES = 4
_LARGEST = 2.0  # resizing and a little noise overshoot 1


class PixelRange(Check):
    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.has_judged = False
        self.ranges: dict[Place, list[tuple[float, float, bool]]] = {}  # and whether a pixel lies well between 0 and 1

    def on_encode(self, vae: Any, given: list[Any], result: Any) -> None:
        ranges = self.ranges.setdefault(here(), [])
        pictures = [each for each in tensors_in(given) if each.dim() > 3 and each.shape[1] == 3]
        pictures = [each.detach() for each in pictures if not self._is_noise(each)]
        if len(ranges) == _BATCHES or not (pictures and hasattr(getattr(vae, "config", None), "scaling_factor")):
            return
        self.made()
        self.has_judged = True
        pixels = pictures[0]
        low, high, has_greys = pixels.min(), pixels.max(), ((pixels > 0.1) & (pixels < 0.9)).any()
        ranges.append(tuple(torch.stack([low, high, has_greys.to(low)]).tolist()))
        if max(-ranges[-1][0], ranges[-1][1]) > _LARGEST:
            self.report(f"The VAE gets pixels from {ranges[-1][0]:.3g} to {ranges[-1][1]:.3g}, and expects -1 to 1.")
        elif hasattr(vae.config, "num_vq_embeddings"):  # some VQ models do take 0 to 1
            ranges.clear()
        elif len(ranges) == _BATCHES:
            self._judge(here())

    def on_close_end(self) -> None:
        for place, ranges in self.ranges.items():
            if len(ranges) > 1:
                self._judge(place)
        if not self.has_judged:
            self.not_made("no VAE of diffusers encoded a picture")

    def _is_noise(self, pixels: torch.Tensor) -> bool:
        """A script may encode noise to learn the size of a latent."""
        trace = self.watcher.tracer.of(pixels)
        return bool(trace.marked(Draw)) and not trace.rows

    def _judge(self, place: Place) -> None:
        lows, highs, greys = zip(*self.ranges[place])
        if 0 <= min(lows) < 0.05 and 0.5 < max(highs) <= 1 and any(greys):  # a mask has no greys
            self.report(f"The VAE gets pixels from {min(lows):.2g} to {max(highs):.2g}, and expects -1 to 1.", place)


CHECK = PixelRange
