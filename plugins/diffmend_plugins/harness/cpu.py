"""Lets scripts that name CUDA outright run on a CPU. It changes torch for good, so call it in a forked process only."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from typing import Any, Callable, Sequence

import torch

from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.spying import around


def send_cuda_to_cpu() -> None:
    def on_cpu(value: Any) -> Any:
        is_cuda = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
        return torch.device("cpu") if is_cuda else value

    def redirected(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **kwargs: function(*map(on_cpu, args), **{k: on_cpu(v) for k, v in kwargs.items()})

    # On first use, `with torch.device(...)` notes down the functions that it steers. It must see the real
    # `torch.tensor`, or transformers takes its models for initialised and leaves their buffers as garbage.
    with torch.device("meta"):
        torch.tensor([])

    for owner, name in ((torch.Tensor, "to"), (torch, "tensor")):
        setattr(owner, name, redirected(getattr(owner, name)))
    with torch.device("meta"):
        assert torch.tensor([]).is_meta
    do_without_cuda()


def do_without_cuda() -> None:
    """Stands in for the calls that set CUDA up. The tensors are left to `send_cuda_to_cpu` or the pretend device."""
    if is_gpu_real():
        return

    def start_group(backend: str | None = None, **kwargs: Any) -> None:
        real_start("gloo", **kwargs)

    def autocast(enabled: bool = True, **kwargs: Any) -> Any:
        # Gradient checkpointing in torch 2.1 turns it off for CUDA, which must leave the CPU's alone.
        return torch.autocast("cpu", **kwargs) if enabled else nullcontext()

    real_start = torch.distributed.init_process_group
    replacements: list[tuple[Any, str, Any]] = [
        (torch.cuda, "set_device", lambda device: None),
        (torch.cuda.amp, "autocast", autocast),
        (torch.distributed, "init_process_group", start_group),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)


def autocast_like_cuda() -> None:
    """Makes autocast and accelerate's fp16 work on the CPU as they do on CUDA, and sends autocast for "cuda" there."""
    if is_gpu_real():
        return
    from accelerate import Accelerator, DistributedType
    from torch.distributed.fsdp.sharded_grad_scaler import ShardedGradScaler

    real_accelerator = Accelerator.__init__

    def start_accelerator(self: Any, *args: Any, **kwargs: Any) -> None:
        real_accelerator(self, *args, **kwargs)
        if self.mixed_precision == "fp16":  # a scale of 1, or the first steps would be skipped
            scaler = ShardedGradScaler if self.distributed_type == DistributedType.FSDP else torch.amp.GradScaler
            self.native_amp, self.scaler = True, scaler("cpu", init_scale=1.0)

    Accelerator.__init__ = start_accelerator
    autocast: Any = torch.autocast
    real = autocast.__init__

    def start(self: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        real(self, "cpu" if device_type == "cuda" else device_type, *args, **kwargs)

    autocast.__init__ = start
    torch.set_autocast_dtype("cpu", torch.float16)


def normalise_like_cuda() -> None:
    """Under autocast, CUDA normalises in float32, whatever dtypes it is given."""

    def widened(real: Any, *args: Any, **kwargs: Any) -> Any:
        if torch.is_autocast_enabled("cpu"):
            args = tuple(each.float() if torch.is_tensor(each) else each for each in args)
        return real(*args, **kwargs)

    for name in ("layer_norm", "group_norm"):
        around(torch.nn.functional, name, widened)


def multiply_in_float32(names: Sequence[str] = ("linear", "conv3d", "scaled_dot_product_attention")) -> None:
    """Under autocast, rounds to half precision before and after a float32 product, as a GPU does.

    A CPU without half-precision instructions takes ten times as long for the product itself.
    """

    def widened(function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        def call(*args: Any, **kwargs: Any) -> torch.Tensor:
            if not torch.is_autocast_cpu_enabled():  # the spelling that torch 2.1 knows
                return function(*args, **kwargs)
            half = torch.get_autocast_cpu_dtype()

            def rounded(value: Any) -> Any:
                return value.to(half).float() if torch.is_tensor(value) and value.is_floating_point() else value

            with torch.autocast("cpu", enabled=False):
                return function(*map(rounded, args), **{k: rounded(v) for k, v in kwargs.items()}).to(half)

        return call

    warnings.filterwarnings("ignore", r"torch\.\w+_autocast_cpu_\w+\(\) is deprecated")
    for name in names:
        setattr(torch.nn.functional, name, widened(getattr(torch.nn.functional, name)))
