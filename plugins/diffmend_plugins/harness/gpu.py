"""Puts a forked process on the real GPU, in place of the pretend one. It changes torch for good."""

from __future__ import annotations

import os
import pickle
from io import BytesIO
from typing import Any

import torch

from diffmend_plugins.harness.spying import around


def use_real_gpu() -> None:
    """Two runs must agree to the bit, and float32 must be as exact as on a CPU."""
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    torch.backends.cudnn.allow_tf32 = False
    # A script may ask cuDNN to time its kernels, and another one may win in each run.
    type(torch.backends.cudnn).benchmark = property(lambda _: False, lambda *_: None)  # type: ignore[attr-defined]
    # From its usual start, a scaler would skip the few steps that a run has.
    around(torch.amp.GradScaler, "__init__", lambda real, *args, **given: real(*args, **{**given, "init_scale": 1.0}))
    if "RANK" in os.environ:
        # NCCL refuses two ranks on one GPU of one machine, so each rank passes for a machine of its own.
        os.environ.update(NCCL_HOSTID=f"rank-{os.environ['RANK']}", LOCAL_RANK="0", LOCAL_WORLD_SIZE="1")


class _ToCpu(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return value.detach().cpu().__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        return NotImplemented


def pickled(result: object) -> bytes:
    """Its tensors arrive on the CPU, as those of the pretend GPU do."""
    file = BytesIO()
    _ToCpu(file).dump(result)
    return file.getvalue()
