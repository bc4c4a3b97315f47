"""Reads the tensors in a file of `torch.save`, without torch and without running anything that the file names.

Before torch 2.6, even `weights_only=True` can be made to run code, and upstream asks for 2.1.
"""

from __future__ import annotations

import io
import pickle
import pickletools
import re
import zipfile
from collections import OrderedDict
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from importlib import metadata
from typing import Any, Callable, Iterator, NamedTuple

import numpy as np
from numpy.typing import NDArray

# A float is read as an integer of its size. It is not finite where all the bits of its mask are set.
_FLOATS = {
    "BFloat16": ("<u2", 0x7F80),
    "Half": ("<u2", 0x7C00),
    "Float": ("<u4", 0xFF << 23),
    "Double": ("<u8", 0x7FF << 52),
    "float8_e5m2": ("u1", 0x7C),
    "float8_e4m3fn": ("u1", 0x7F),
    "float8_e8m0fnu": ("u1", 0xFF),
    "float8_e5m2fnuz": ("u1", 0x80),
    "float8_e4m3fnuz": ("u1", 0x80),
}
_SIGN = 0x80  # where that is the mask, the one NaN is what would be minus zero
_OTHERS = {"Long": "<i8", "Int": "<i4", "Short": "<i2", "Char": "i1", "Byte": "u1", "Bool": "u1"}
_OTHERS.update(uint16="<u2", uint32="<u4", uint64="<u8")
TYPES = {**_FLOATS, **{name: (code, 0) for name, code in _OTHERS.items()}}
_LARGEST_LAYOUT = 100_000  # bytes of pickle; three tensors take 400
# What torch's safe loader takes beside tensors, which a dict of features may hold, and the opcodes that it knows.
_INERT = (
    r"torch\.(Size|device|storage\.UntypedStorage|Tensor|(b?float|u?int)\d+|bool)|_codecs\.encode|collections\.Counter"
)
_INERT += r"|(__builtin__|builtins)\.(set|complex|bytearray)"
_OPCODES = set(
    "GLOBAL NEWOBJ REDUCE BUILD APPEND APPENDS SETITEM SETITEMS MARK TUPLE TUPLE1 TUPLE2 TUPLE3 NONE NEWFALSE NEWTRUE "
    "EMPTY_TUPLE EMPTY_LIST EMPTY_DICT EMPTY_SET BININT BININT1 BININT2 BINFLOAT BINUNICODE SHORT_BINSTRING BINPERSID "
    "BINGET LONG_BINGET BINPUT LONG_BINPUT LONG1 PROTO STOP".split()
)


class UnreadableError(Exception):
    pass


class Tensor(NamedTuple):
    bits: NDArray[Any]
    exponent: int  # its mask, or 0 for an integer

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.bits.shape)

    def flaw(self) -> str:
        """Return what makes its values unfit to train on, or an empty string."""
        if self.exponent in (0, _SIGN):
            is_finite = not self.exponent or not (self.bits == _SIGN).any()
            is_zero = not self.bits.any()
        else:
            mask = self.bits.dtype.type(self.exponent)
            largest = (self.bits & mask).max(initial=0)
            is_finite, is_zero = largest != mask, not largest
        if not is_finite:
            return "NaN or infinity"
        return "only zeros" if is_zero else ""


class Stored(NamedTuple):
    """A tensor that has yet to be read."""

    kind: str  # a key of TYPES
    shape: tuple[int, ...]
    read: Callable[[], Tensor]


class _Layout(NamedTuple):
    kind: str
    record: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.replace("Storage", "") in TYPES:
            return name.replace("Storage", "")
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _Layout(storage[1], storage[2], offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_tensor_v3"):  # for the newer dtypes
            return lambda storage, offset, shape, strides, *more: _Layout(more[2], storage[2], offset, shape, strides)
        if module == "torch._utils" and name in ("_rebuild_parameter", "_rebuild_parameter_with_state"):
            return lambda tensor, *_: tensor
        if (module, name) == ("torch._tensor", "_rebuild_from_type_v2"):  # for a tensor with attributes
            return lambda rebuild, kind, arguments, attributes: rebuild(*arguments)
        if re.fullmatch(_INERT, f"{module}.{name}"):
            return lambda *_: None
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        raise UnreadableError(f"holds a {module}.{name}, which is not a plain tensor and is unsafe to load")

    def persistent_load(self, storage: Any) -> Any:
        return storage


class _Dropped:
    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


class _CheckpointUnpickler(_Unpickler):
    """A checkpoint of the VAE also holds the run's flags, and its learning rates as numpy's numbers."""

    def find_class(self, module: str, name: str) -> Any:
        if re.fullmatch(r"argparse\.Namespace|numpy\.(dtype|_?core\.multiarray\.scalar)", f"{module}.{name}"):
            return _Dropped
        return super().find_class(module, name)


@lru_cache(maxsize=None)
def _loads_safely() -> bool:
    """Whether `torch.load` has `weights_only` on by default. Without torch, today's is assumed."""
    try:
        return [int(part) for part in metadata.version("torch").split(".")[:2]] >= [2, 6]
    except metadata.PackageNotFoundError:
        return True


@lru_cache(maxsize=256)  # files of one shape have the very same pickle
def _layouts(pickled: bytes, is_always_safe: bool) -> Any:
    unknown = sorted({opcode.name for opcode, _, _ in pickletools.genops(pickled)} - _OPCODES)
    if unknown and (is_always_safe or _loads_safely()):
        raise UnreadableError(
            f"has a pickle that torch's safe loader refuses (opcode {unknown[0]}); save it without `pickle_protocol`"
        )
    return _Unpickler(io.BytesIO(pickled)).load()


def _stored(archive: zipfile.ZipFile, unpickle: Callable[[bytes], Any]) -> Any:
    folder = archive.filelist[0].filename.partition("/")[0]

    def record(name: str) -> bytes:
        entry = archive.getinfo(f"{folder}/{name}")
        if not entry.CRC:  # torch can be told to write none
            entry.CRC = None  # type: ignore[assignment]
        return archive.read(entry)

    def read(layout: _Layout) -> Tensor:
        with explained():
            code, exponent = TYPES[layout.kind]
            size, data = np.dtype(code).itemsize, record(f"data/{layout.record}")
            strides = [stride * size for stride in layout.strides]
            return Tensor(np.ndarray(layout.shape, code, data, layout.offset * size, strides), exponent)

    saved = unpickle(record("data.pkl"))
    return _each(saved, _Layout, lambda layout: Stored(layout.kind, layout.shape, partial(read, layout)))


def _each(saved: Any, kind: type, change: Callable[[Any], object]) -> Any:
    if isinstance(saved, dict):
        return {key: change(value) if isinstance(value, kind) else value for key, value in saved.items()}
    return change(saved) if isinstance(saved, kind) else saved


@contextmanager
def explained(maker: str = "torch.save of torch 1.6 or later") -> Iterator[None]:
    """Turns whatever goes wrong in reading a file into UnreadableError."""
    try:
        yield
    except UnreadableError:
        raise
    except FileNotFoundError:
        raise UnreadableError("is missing") from None
    except OSError as error:
        raise UnreadableError(f"cannot be read ({error.strerror})") from None
    except Exception as error:  # damaged bytes can raise anything
        raise UnreadableError(f"is damaged, or not from {maker} ({error})") from None


def list_tensors(path: str, stack: ExitStack, is_always_safe: bool = False) -> Any:
    """What was saved, with a `Stored` for the tensor or for each one in a dict. They can be read while `stack` is open."""

    def unpickle(pickled: bytes) -> Any:
        return (_layouts if len(pickled) < _LARGEST_LAYOUT else _layouts.__wrapped__)(pickled, is_always_safe)

    with explained():
        return _stored(stack.enter_context(zipfile.ZipFile(path)), unpickle)


def list_model(path: str, stack: ExitStack) -> dict[str, Any]:
    """Like `list_tensors`, for the entry `model` in a checkpoint of the VAE's trainer."""

    def unpickle(pickled: bytes) -> Any:
        return dict(_CheckpointUnpickler(io.BytesIO(pickled)).load()["model"])

    with explained("the VAE's trainer"):
        return dict(_stored(stack.enter_context(zipfile.ZipFile(path)), unpickle))


def read_tensors(path: str, is_always_safe: bool = False) -> Any:
    """What was saved, with a `Tensor` for the tensor or for each one in a dict. Raises UnreadableError.

    `is_always_safe` says that the trainer loads this file with `weights_only` on any torch.
    """
    with ExitStack() as stack:
        return _each(list_tensors(path, stack, is_always_safe), Stored, lambda stored: stored.read())
