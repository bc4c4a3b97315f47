"""Works out, from derivatives alone, the weight that each row has in a loss, and the output that the loss asks for."""

from __future__ import annotations

from typing import Sequence

import torch


def measured(loss: torch.Tensor, outputs: Sequence[torch.Tensor], is_split: bool) -> list[float | None]:
    """Each row's factor on its mean squared error, or None if the loss is no such error.

    That is half the second derivative by the prediction, summed over the row. It needs neither target nor loss code.
    """
    slopes = torch.autograd.grad(loss, outputs, create_graph=True, materialize_grads=True)
    total = torch.stack([slope.sum() for slope in slopes]).sum()
    bends = torch.autograd.grad(total, outputs, retain_graph=True, materialize_grads=True)
    if not any(bend.any() for bend in bends):
        return [None] * (len(outputs) if is_split else len(outputs[0]))
    return [_weight(row) for row in (bends if is_split else bends[0])]


def wanted(loss: torch.Tensor, output: torch.Tensor) -> torch.Tensor:
    """The output at which a squared error is least, and NaN where the loss does not look."""
    (slope,) = torch.autograd.grad(loss, output, create_graph=True)
    (bend,) = torch.autograd.grad(slope.sum(), output, retain_graph=True, materialize_grads=True)
    return (output - slope / bend).detach()


def _weight(bend: torch.Tensor) -> float | None:
    used = bend[bend != 0]  # the prediction for a source image, say, is not in the loss
    if len(used) and not torch.allclose(used, used.mean(), rtol=1e-3, atol=0):
        return None
    return float(used.sum() / 2)
