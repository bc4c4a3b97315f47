"""Notes how each picture looks when it reaches the VAE or a guide. It changes classes for good: use it in a forked process."""

from __future__ import annotations

from typing import Any

from torch import Tensor

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer.model import Model, arguments_of
from diffmend_plugins.tracer.run_log import Look


def looks_of_pictures(model: Model) -> list[Look]:
    """A list that the run fills."""
    looks: list[Look] = []

    def note(pixels: Tensor) -> None:
        """They go from 0 to 1, with the height and the width last."""
        for picture in pixels.detach().float().cpu():
            band = picture.shape[-2] // 8
            looks.append(Look(255 * float(picture[..., :band, :].mean()), 255 * float(picture[..., -band:, :].mean())))

    def encode(real: Any, vae: Any, pixels: Tensor, *args: Any, **kwargs: Any) -> Any:
        note((pixels + 1) / 2)
        return real(vae, pixels, *args, **kwargs)

    def steer(real: Any, *args: Any, **kwargs: Any) -> Any:
        note(read(named(*args, **kwargs)).latents)
        return real(*args, **kwargs)

    around(model.vae, "encode", encode)
    if model.guide and model.guide.takes_pixels:
        read, named = model.guide.read, arguments_of(model.guide.kind)
        around(model.guide.kind, "forward", steer)
    return looks
