"""Makes webdataset's streams repeat. It changes classes for good, so use it in a forked process only."""

from __future__ import annotations

import os
import random
from importlib import import_module
from typing import Any

import torch

from diffmend_plugins.harness.spying import around


def repeat_streams() -> None:
    """A stream that seeds itself from the clock gets a seed of its rank. One that the script seeds is left alone."""
    webdataset = import_module("webdataset")

    def unless_seeded(real: Any, *args: Any, **kwargs: Any) -> Any:
        stream = real(*args, **kwargs)
        if not kwargs:
            stream.deterministic = True
        return stream

    def shuffle(real: Any, *args: Any, **kwargs: Any) -> Any:
        return real(*args, **(kwargs or {"rng": random.Random(os.environ.get("RANK", ""))}))

    around(webdataset, "ResampledShards", unless_seeded)
    around(webdataset, "shuffle", shuffle)
    # A resumed run starts its loader once more than an unbroken one, which must not shift the noise.
    around(webdataset, "WebLoader", lambda real, *a, **k: real(*a, **{"generator": torch.Generator(), **k}))
