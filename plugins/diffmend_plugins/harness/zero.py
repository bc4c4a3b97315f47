"""Lets accelerate train with the real DeepSpeed, on the CPU and gloo too. Call it in a forked process only."""

from __future__ import annotations

import os
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
from accelerate import Accelerator, DistributedType, PartialState

from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.spying import around

_PATIENCE = timedelta(seconds=10)


def _save_together(real: Any, accelerator: Any, *args: Any, **options: Any) -> Any:
    """DeepSpeed would wait for the other ranks for ever. This says so."""
    folder = args[0] if args else options.get("output_dir")
    store = torch.distributed.distributed_c10d._get_default_store()
    store.set(f"{folder} {accelerator.process_index}", "saves")
    try:
        store.wait([f"{folder} {rank}" for rank in range(accelerator.num_processes)], _PATIENCE)
    except RuntimeError:
        raise RuntimeError("the run hangs, as not every rank saves its part of DeepSpeed's checkpoint") from None
    return real(accelerator, *args, **options)


def use_deepspeed() -> None:
    """As under `accelerate launch --use_deepspeed --zero_stage 2`."""
    os.environ.update(ACCELERATE_USE_DEEPSPEED="true", ACCELERATE_DEEPSPEED_ZERO_STAGE="2", ACCELERATE_USE_CPU="false")
    os.environ["ACCELERATE_GRADIENT_ACCUMULATION_STEPS"] = "1"  # which `accelerate config` and the READMEs write
    if not is_gpu_real():  # accelerate would take each rank for the only one
        around(PartialState, "_prepare_backend", lambda *_: ("gloo", DistributedType.MULTI_CPU))
    around(Accelerator, "save_state", _save_together)
    # Its faster sums over shared memory are optional, and take minutes to compile.
    vars(import_module("deepspeed.comm.torch"))["build_shm_op"] = lambda: None
