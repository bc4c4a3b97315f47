"""Random text features, by default in miniFLUX's real shapes."""

import torch

from tests.upstream.pyramid_flow.forked import FEATURES, TEXT


def features(seed, width=4096, pooled_width=768, length=128):
    generator = torch.Generator().manual_seed(seed)
    embed, pooled = (torch.randn(shape, generator=generator) for shape in ((length, width), (pooled_width,)))
    return dict(zip(FEATURES, (embed, (torch.arange(length) <= seed).long(), pooled)))


def text_of(rows):
    return {key: torch.stack([row[name] for row in rows]) for key, name in zip(TEXT, FEATURES)}
