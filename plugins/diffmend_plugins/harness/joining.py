"""Joins tensors as on a GPU. It changes torch for good, so use it in a forked process only."""

from __future__ import annotations

from typing import Any

import torch

from diffmend_plugins.harness.spying import around


def join_like_cuda() -> None:
    """CUDA's autocast has no rule for joining tensors. The CPU's has, and refuses bfloat16 under float16."""

    def plainly(real: Any, *args: Any, **kwargs: Any) -> Any:
        with torch.autocast("cpu", enabled=False):
            return real(*args, **kwargs)

    for name in ("cat", "stack"):
        around(torch, name, plainly)
