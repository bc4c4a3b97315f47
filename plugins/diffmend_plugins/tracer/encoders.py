"""Takes the VAE's place for a family whose pictures go through no VAE of the usual kind."""

from __future__ import annotations

from typing import Any

from diffusers import VQModel
from torch import Tensor, nn

from diffmend_plugins.harness.spying import around


class Encoder(nn.Module):
    """A family hands it pixels from -1 to 1 and what they became. The observers read both here, as they do at a VAE."""

    def encode(self, pixels: Tensor, encoded: Tensor) -> tuple[Tensor]:
        return (encoded,)


class Quantized:
    """Follows a VQ model that takes pixels from 0 to 1. Its codes would not tell a picture, so its latents are kept."""

    def __init__(self) -> None:
        self._latents: list[Tensor] = []

    def watch(self) -> None:
        """It changes a class for good, so call it in a forked process only."""
        around(VQModel, "encode", self._encode)

    def last(self, rows: int) -> list[Tensor]:
        return self._latents[-rows:]

    def _encode(self, real: Any, model: Any, pixels: Tensor, *args: Any, **kwargs: Any) -> Any:
        output = real(model, pixels, *args, **kwargs)
        self._latents.extend(Encoder().encode(2 * pixels - 1, output[0])[0].detach())
        return output
