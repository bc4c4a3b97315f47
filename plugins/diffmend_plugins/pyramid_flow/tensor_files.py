"""Reads the tensors in a file of `torch.save`, without torch and without running anything that the file names.

Before torch 2.6, even `weights_only=True` can be made to run code, and upstream asks for 2.1.
"""

from __future__ import annotations

import io
import pickle
import zipfile
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A float is read as an integer of its size. It is not finite where all the bits of its exponent are set.
_FLOATS = {
    "BFloat16": ("<u2", 0x7F80),
    "Half": ("<u2", 0x7C00),
    "Float": ("<u4", 0xFF << 23),
    "Double": ("<u8", 0x7FF << 52),
}
_OTHERS = {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "u1"}
_TYPES = {**_FLOATS, **{name: (code, 0) for name, code in _OTHERS.items()}}
_LARGEST_LAYOUT = 100_000  # bytes of pickle; three tensors take 400


class UnreadableError(Exception):
    pass


class Tensor(NamedTuple):
    bits: NDArray[Any]
    exponent: int  # its mask, or 0 for an integer

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.bits.shape)

    def flaw(self) -> str:
        """What makes its values unfit to train on, if anything."""
        mask = self.bits.dtype.type(self.exponent)
        largest = (self.bits & mask).max(initial=0) if self.exponent else self.bits.any()
        return "only zeros" if not largest else "NaN or infinity" if largest == mask else ""


class _Layout(NamedTuple):
    kind: str
    record: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.replace("Storage", "") in _TYPES:
            return name.replace("Storage", "")
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Layout(storage[1], storage[2], offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        raise UnreadableError(f"holds a {module}.{name}, which is not a plain tensor and is unsafe to load")

    def persistent_load(self, storage: Any) -> Any:
        return storage


@lru_cache(maxsize=256)  # files of one shape have the very same pickle
def _layouts(pickled: bytes) -> Any:
    return _Unpickler(io.BytesIO(pickled)).load()


def _read(archive: zipfile.ZipFile) -> Any:
    folder = archive.filelist[0].filename.partition("/")[0]

    def record(name: str) -> bytes:
        entry = archive.getinfo(f"{folder}/{name}")
        if not entry.CRC:  # torch can be told to write none
            entry.CRC = None  # type: ignore[assignment]
        return archive.read(entry)

    def filled(value: Any) -> Any:
        if not isinstance(value, _Layout):
            return value
        code, exponent = _TYPES[value.kind]
        size, data = np.dtype(code).itemsize, record(f"data/{value.record}")
        strides = [stride * size for stride in value.strides]
        return Tensor(np.ndarray(value.shape, code, data, value.offset * size, strides), exponent)

    pickled = record("data.pkl")
    saved = (_layouts if len(pickled) < _LARGEST_LAYOUT else _layouts.__wrapped__)(pickled)
    return {key: filled(value) for key, value in saved.items()} if isinstance(saved, dict) else filled(saved)


def read_tensors(path: str) -> Any:
    """What was saved, with a `Tensor` for the tensor or for each one in a dict. Raises UnreadableError."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except UnreadableError:
        raise
    except FileNotFoundError:
        raise UnreadableError("is missing") from None
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror})") from None
    except Exception as error:  # damaged bytes can raise anything
        raise UnreadableError(f"is damaged, or not from torch.save of torch 1.6 or later ({error})") from None
