"""A latent reaches the denoiser without the scale or the shift that its VAE's config names.

The pipeline takes both off again before it decodes, so the model learns on other latents than it generates. Only the
latent that is mixed with noise counts, since some models take a source image unscaled. A latent that was read from a file
is not judged.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.marks import Draw, Latent
from diffmend_plugins.watch.tracing import Trace


class LatentScale(Check):
    needs_tracing = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.has_judged = False

    def on_training_call(self, model: Any, inputs: Any, traces: list[Trace]) -> None:
        latents = next((trace.marked(Latent) for trace in traces if trace.marked(Draw)), [])
        if not latents:
            return
        self.has_judged = True
        self.made()
        first = min(latents, key=lambda latent: latent.place)
        if all(latent.scale != 1 for latent in latents):
            self.report(f"These latents are not multiplied by their VAE's scaling factor, {first.scale}.", first.place)
        elif all(latent.shift for latent in latents):
            self.report(f"These latents are not shifted by their VAE's shift factor, {first.shift}.", first.place)

    def on_close_end(self) -> None:
        if not self.has_judged:
            self.not_made("no latent could be followed from a VAE to a model that gets noise")


CHECK = LatentScale
