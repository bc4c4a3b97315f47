"""The loss is made of two tensors whose shapes broadcast, so that every row meets every other row's target or weight.

That is a shape of [B] against [B, 1], or one row of a model's output against the weights of several.
"""

from __future__ import annotations

from typing import Any

from torch import Tensor

from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.marks import Draw, Prediction
from diffmend_plugins.watch.tracing import Trace

_LOSSES = ("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss")
_ARITHMETIC = ("sub", "rsub", "mul", "rmul")


class BroadcastLoss(Check):
    needs_tracing = True

    def on_training_call(self, *_: Any) -> None:
        self.made()

    def on_operation(self, name: str, operands: list[Tensor], traces: list[Trace]) -> None:
        if name not in (*_LOSSES, *_ARITHMETIC) or operands[0].shape == operands[1].shape:
            return
        for own, other, trace in zip(operands, operands[1::-1], traces):
            is_prediction = own.requires_grad and trace.marked(Prediction) and not other.requires_grad
            is_meant = name not in _LOSSES and _was_given_a_dimension(own)
            if is_prediction and not is_meant and (_is_outer(own, other) or _is_one_of_many(own, other, trace)):
                shapes = f"{list(own.shape)} with one of {list(other.shape)}"
                self.report(f"This combines a tensor of {shapes}, so each row meets the others' values.")


def _was_given_a_dimension(tensor: Tensor) -> bool:
    """As in `a[:, None] - b`, for the distances of all pairs."""
    return type(tensor.grad_fn).__name__.startswith("Unsqueeze")


def _is_outer(first: Tensor, second: Tensor) -> bool:
    flat, column = sorted([first, second], key=Tensor.dim)
    return flat.dim() == 1 and len(flat) > 1 and column.dim() > 1 and len(column) == column.numel() == len(flat)


def _is_one_of_many(own: Tensor, other: Tensor, trace: Trace) -> bool:
    """Only a denoiser's output counts, since other models have outputs that are meant for all rows."""
    is_a_weight = other.dim() == own.dim() > 0 and len(other) == other.numel() > 1
    return bool(trace.marked(Draw)) and is_a_weight and len(own) == 1


CHECK = BroadcastLoss
