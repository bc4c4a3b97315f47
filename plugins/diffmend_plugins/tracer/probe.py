"""Reads image and caption off every row at the denoiser's input. It changes classes for good: use it in a forked job.

The VAE's `encode` is made to return the image's grey level as its latent, and the noise is made equal to the latent. A
flow-matching step then leaves that level as it is, at any timestep. A caption is known by its embedding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import torch
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution

from diffmend_plugins.tracer.data import TracerData


class Row(NamedTuple):
    """None stands for something that is no known image or caption."""

    image: str | None
    caption: str | None


@dataclass(frozen=True)
class Family:
    """What the probe must know of a kind of model."""

    vae: Any
    denoiser: Any
    # From the denoiser's keyword arguments: the noisy latents, and each row's text embedding without its padding.
    read: Callable[[Mapping[str, Any]], tuple[torch.Tensor, Sequence[torch.Tensor]]]


def watch(family: Family, data: TracerData, embeddings: Mapping[str, torch.Tensor]) -> list[list[Row]]:
    """Returns a list that gains the rows of each training step. `embeddings` holds each caption, encoded alone."""
    steps: list[list[Row]] = []
    real_encode, real_forward = family.vae.encode, family.denoiser.forward

    def encode(vae: Any, pixels: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result = real_encode(vae, pixels, *args, **kwargs)
        like = result.latent_dist.mean
        level = pixels.float().flatten(1).mean(1).view(-1, *[1] * (like.ndim - 1)).to(like).expand_as(like)
        return type(result)(DiagonalGaussianDistribution(torch.cat([level, torch.full_like(like, -30)], dim=1)))

    def forward(denoiser: Any, *args: Any, **kwargs: Any) -> Any:
        output = real_forward(denoiser, *args, **kwargs)  # first, so that a crash is the script's own
        if torch.is_grad_enabled():
            latents, texts = family.read(kwargs)
            images = [data.image_of(row.float().mean().item()) for row in latents]
            steps.append(
                [Row(image, _caption_of(texts[n % len(texts)], embeddings)) for n, image in enumerate(images)]
            )
        return output

    family.vae.encode, family.denoiser.forward = encode, forward
    torch.randn_like = lambda latents, **_: latents.clone()  # type: ignore[assignment]
    return steps


def _caption_of(text: torch.Tensor, embeddings: Mapping[str, torch.Tensor]) -> str | None:
    for caption, known in embeddings.items():
        # Rounding to bfloat16 stays well within this bound, and another caption far outside it.
        if known.shape == text.shape and (known - text.float().cpu()).norm() < 0.05 * known.norm():
            return caption
    return None
