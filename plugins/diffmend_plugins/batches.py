"""The helpers that put batches together: from buckets of images, and from rows that were cached one by one."""

from __future__ import annotations

import random
from typing import Any, Hashable, Iterable, Mapping, Sequence

import torch
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution


def draw_full_batches(buckets: Iterable[Sequence[int]], batch_size: int) -> list[list[int]]:
    """Deal each bucket out anew. Its last batch is filled up with its first images, so that none is left out."""
    batches = []
    for bucket in buckets:
        order = random.sample(bucket, len(bucket))
        for start in range(0, len(order), batch_size):
            batches.append([order[(start + row) % len(order)] for row in range(batch_size)])
    random.shuffle(batches)
    return batches


def gather_latents(cache: Mapping[Any, torch.Tensor], keys: Iterable[Hashable]) -> Any:
    """Join the cached latent distributions of these rows into that of one batch."""
    return DiagonalGaussianDistribution(torch.cat([cache[key] for key in keys]))
