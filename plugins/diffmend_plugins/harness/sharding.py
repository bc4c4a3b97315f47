"""Lets accelerate shard a model with torch's own FSDP, on the pretend GPU and gloo. Call it in a forked process only.

FSDP 1 needs that device, since it frees a gathered tensor after `Tensor.cpu`, which on a plain CPU makes no copy.
FSDP 2 runs without it.
"""

from __future__ import annotations

import os
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
import torch.utils.checkpoint
from accelerate import DistributedType, PartialState
from accelerate.state import AcceleratorState
from torch.autograd import Variable

from diffmend_plugins.harness.device import DEVICE, PretendDevice
from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.spying import around


def _start(real: Any, state: Any, *args: Any, **kwargs: Any) -> None:
    """accelerate takes up the plugin only where its ranks have GPUs."""
    if kwargs.get("fsdp_plugin") and PartialState(cpu=True).distributed_type == DistributedType.MULTI_CPU:
        PartialState._shared_state["distributed_type"] = DistributedType.MULTI_GPU
    real(state, *args, **kwargs)


def allow_fsdp() -> None:
    if is_gpu_real():
        return

    def backward(real: Any, *args: Any, **kwargs: Any) -> Any:
        """FSDP's hooks ask where a tensor lies, and torch leaves a mode while it runs the backward pass."""
        with PretendDevice():
            return real(*args, **kwargs)

    around(AcceleratorState, "__init__", _start)
    vars(torch.cpu).update(current_device=lambda: DEVICE)
    # Gradient checkpointing notes each tensor's device from inside an operation, where the mode is off, or from outside.
    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
    checks["default"] = lambda tensor: {"shape": tensor.shape, "dtype": tensor.dtype}
    engine = Variable._execution_engine
    Variable._execution_engine = SimpleNamespace(  # type: ignore[assignment]
        run_backward=partial(backward, engine.run_backward), queue_callback=engine.queue_callback
    )


def use_fsdp() -> None:
    """As under `accelerate launch --use_fsdp`, with the config that the READMEs of diffusers give."""
    os.environ.update(
        ACCELERATE_USE_FSDP="true",
        FSDP_VERSION="2",
        FSDP_AUTO_WRAP_POLICY="TRANSFORMER_BASED_WRAP",
        FSDP_RESHARD_AFTER_FORWARD="true",
        FSDP_STATE_DICT_TYPE="FULL_STATE_DICT",
        FSDP_CPU_RAM_EFFICIENT_LOADING="false",
    )
    if not is_gpu_real():
        around(AcceleratorState, "__init__", _start)
