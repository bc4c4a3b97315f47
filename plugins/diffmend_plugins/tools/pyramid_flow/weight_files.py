"""Reads and writes a model's weights one tensor at a time, so that an export needs little memory.

The file is written here, because the safetensors library writes only from a dict that holds all tensors at once.
"""

from __future__ import annotations

import json
import math
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Dict

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from diffmend_plugins.tools.pyramid_flow.tensor_files import (
    TYPES,
    Stored,
    Tensor,
    UnreadableError,
    explained,
    list_tensors,
)

Weights = Dict[str, Stored]
_DTYPES = {"Float": "F32", "BFloat16": "BF16", "Half": "F16", "Double": "F64"}
_DTYPES.update(Long="I64", Int="I32", Short="I16", Char="I8", Byte="U8", Bool="BOOL")
FLOATS = ("Float", "BFloat16", "Half", "Double")


def list_weights(path: Path, stack: ExitStack) -> Weights:
    """They can be read while `stack` is open. Raises UnreadableError."""
    return as_weights(_in_safetensors(path) if path.suffix == ".safetensors" else list_tensors(str(path), stack))


def as_weights(saved: object) -> Weights:
    if not (isinstance(saved, dict) and saved and all(isinstance(each, Stored) for each in saved.values())):
        raise UnreadableError("holds something other than a model's weights")
    if others := {each.kind for each in saved.values()}.difference(_DTYPES):
        raise UnreadableError(f"holds weights of type {min(others)}, which the trainer does not write")
    return saved


def _in_safetensors(path: Path) -> Weights:
    def read(name: str, kind: str, shape: tuple[int, ...]) -> Tensor:
        import torch  # numpy has no bfloat16

        code, exponent = TYPES[kind]
        # The file is opened for each tensor, or all of it would stay mapped.
        with explained("safetensors"), safe_open(path, "pt") as file:
            raw = file.get_tensor(name).flatten().view(torch.uint8).numpy()
        return Tensor(raw.view(code).reshape(shape), exponent)

    kinds = {dtype: kind for kind, dtype in _DTYPES.items()}
    weights = {}
    with explained("safetensors"), safe_open(path, "np") as file:
        for name in file.keys():  # noqa: SIM118 (it is no dict)
            header = file.get_slice(name)
            kind, shape = kinds[header.get_dtype()], tuple(header.get_shape())
            weights[name] = Stored(kind, shape, partial(read, name, kind, shape))
    return weights


def values_of(stored: Stored, most: int) -> NDArray[np.float64]:
    """The first ones of a tensor of floats."""
    bits = stored.read().bits.flat[:most]
    bits = bits.astype("<u4") << 16 if stored.kind == "BFloat16" else bits
    return np.asarray(bits.view(f"<f{bits.itemsize}"), np.float64)


def write_weights(weights: Weights, path: Path) -> None:
    """As safetensors. Raises UnreadableError for a tensor that is damaged or not finite."""
    widths = {name: np.dtype(TYPES[stored.kind][0]).itemsize for name, stored in weights.items()}
    names, end = sorted(weights, key=lambda name: -widths[name]), 0  # which keeps each tensor aligned
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    for name in names:
        kind, shape, _ = weights[name]
        start, end = end, end + math.prod(shape) * widths[name]
        header[name] = {"dtype": _DTYPES[kind], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            tensor = weights[name].read()
            if tensor.flaw().startswith("NaN"):
                raise UnreadableError(f"has NaN or infinity in {name}")
            file.write(np.ascontiguousarray(tensor.bits).data)
        file.flush()
        os.fsync(file.fileno())
