"""Gives torch 2.1 what FSDP and sequence parallelism need, and a CPU with gloo lacks there. Call it in a forked process only."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist
from accelerate.utils import dataclasses
from torch import Tensor

from diffmend_plugins.harness.device import DEVICE


class _Idle:
    """A stream, an event, or work that is done."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.wait = self.wait_stream = self.record = self.synchronize = lambda *_: None


def _bits(tensor: Tensor) -> Tensor:
    """That gloo knows no bfloat16."""
    return tensor.view(torch.float16) if tensor.dtype == torch.bfloat16 else tensor


def _gather_parts(parts: list[Tensor], own: Tensor, group: Any = None, async_op: bool = False) -> _Idle:
    """Of all ranks. As with NCCL, their sizes may differ, and autograd sees no change in them."""
    parts[dist.get_rank()].data.copy_(own.detach().reshape_as(parts[dist.get_rank()]))
    for rank, part in enumerate(parts):
        if part.numel():
            dist.broadcast(_bits(part.data), rank, group)
    return _Idle()


def _gather(whole: Tensor, own: Tensor, group: Any = None) -> None:
    _gather_parts(list(whole.view(dist.get_world_size(group), *own.shape)), own, group)


def _scatter(own: Tensor, whole: Tensor, group: Any = None) -> None:
    total = whole.float().clone()
    dist.all_reduce(total, group=group)
    own.copy_(total.chunk(dist.get_world_size(group))[dist.get_rank(group)])


def _exchange(received: list[Tensor], sent: list[Tensor], group: Any = None) -> None:
    stacked = torch.empty_like(torch.stack(sent))
    dist.all_to_all_single(_bits(stacked), _bits(torch.stack(sent)), group=group)
    received[:] = stacked


def gather_like_nccl() -> None:
    """No release of gloo gathers parts of different sizes."""
    vars(dist).update(all_gather=_gather_parts)


def complete_old_torch() -> None:
    gather_like_nccl()
    vars(dist).update(all_gather_into_tensor=_gather, reduce_scatter_tensor=_scatter, all_to_all=_exchange)
    vars(torch.cpu).update(Stream=_Idle, Event=_Idle, current_stream=_Idle)
    # accelerate 0.30 looks for a GPU as it makes the plugin.
    vars(dataclasses).update(is_cuda_available=lambda: True)
    vars(torch.cuda).update(current_device=lambda: DEVICE)
