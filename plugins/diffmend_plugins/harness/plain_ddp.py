"""Lets a trainer run here that sets DDP up itself, as that of Pyramid-Flow's VAE does. Call it in a forked process only."""

from __future__ import annotations

import time
from typing import Any

import torch
from torch.nn.parallel import DistributedDataParallel

from diffmend_plugins.harness.cpu import multiply_in_float32
from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.old_torch import gather_like_nccl
from diffmend_plugins.harness.spying import after, around

_PAUSE = 2  # seconds, which Pyramid-Flow's loader sleeps after each pass


def run_ddp_here() -> None:
    around(time, "sleep", lambda real, seconds: real(0 if seconds == _PAUSE else seconds))
    if is_gpu_real():
        return
    sends: list[Any] = []
    multiply_in_float32(["conv2d"])
    gather_like_nccl()
    vars(torch.cuda).update(synchronize=lambda: None)
    around(DistributedDataParallel, "__init__", lambda real, *args, device_ids=None, **given: real(*args, **given))
    after(torch.distributed, "isend", lambda work, *_: sends.append(work))  # gloo drops a send that nothing holds


def scale_losses_briskly() -> None:
    """A loss scaler works on a CPU too, skips no first steps, and doubles its scale at each step of a short run."""

    def scaler(real: Any, enabled: bool = True, **_: Any) -> Any:
        settings: dict[str, Any] = {"init_scale": 1.0, "growth_interval": 1, "enabled": enabled}
        return torch.amp.GradScaler("cpu", **settings) if enabled and not is_gpu_real() else real(**settings)

    around(torch.cuda.amp, "GradScaler", scaler)
