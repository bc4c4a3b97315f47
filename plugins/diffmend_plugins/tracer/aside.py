"""Lets an observer read tensors past the pretend GPU, which makes each of torch's calls several times as slow."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

import torch


@contextmanager
def aside() -> Iterator[None]:
    """Also a decorator."""
    with torch._C.DisableTorchFunction():
        yield
