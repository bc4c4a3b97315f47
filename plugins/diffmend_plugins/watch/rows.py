"""Works out where each row of an operation's result comes from.

A tensor's `Rows` hold a set of sources for each index of dimension 0, or one set for a tensor that is all of a piece.
An operation that is not listed here gives unknown rows, so that a doubt never becomes a finding.
"""

from __future__ import annotations

from typing import Any, Callable, FrozenSet, Sequence, Tuple

import torch
from torch import Tensor

Rows = Tuple[FrozenSet[Any], ...]
UNKNOWN: Rows = ()
_NOTHING: frozenset[Any] = frozenset()

# Row k of the result is made of row k of each operand.
_ARITHMETIC = frozenset(
    """
    add sub rsub mul div true_divide truediv radd rmul rtruediv iadd isub imul itruediv neg pow exp sqrt abs clamp
    clip where lerp addcmul masked_fill nan_to_num tanh sigmoid
    """.split()
)
# Row k of the result is made of row k of the first argument.
_OF_THE_FIRST = frozenset(
    """
    to type type_as float half bfloat16 double long int bool cpu cuda clone contiguous detach pin_memory requires_grad
    interpolate pad normalize
    """.split()
)
_RESHAPING = frozenset(["view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze", "view_as", "reshape_as"])
# These take one dimension, at this position among their arguments, and leave the rows alone if that is another than 0.
_ALONG = {
    "chunk": 2,
    "split": 2,
    "unbind": 1,
    "repeat_interleave": 2,
    "index_select": 1,
    "narrow": 1,
    "mean": 1,
    "sum": 1,
}


def rows_after(name: str, args: Any, kwargs: Any, results: list[Tensor], rows_of: Callable[[Any], Rows]) -> list[Rows]:
    """`name` is the operation's, without its underscores."""
    if name in ("cat", "concat", "concatenate", "stack"):
        return [_joined(name, args[0], _dimension(args, kwargs, 1, args[0][0]), results[0], rows_of)]
    if name in _ARITHMETIC:
        operands = [each for each in (*args, *kwargs.values()) if isinstance(each, Tensor)]
        return [united(operands, results[0], rows_of, is_aligned=False)]
    own = rows_of(args[0]) if args else UNKNOWN
    if len(own) < 2 or name in _OF_THE_FIRST:
        return [own] * len(results)
    if (
        name in _ALONG
        and _dimension(args, kwargs, _ALONG[name], args[0], default=-(name == "mean" or name == "sum")) > 0
    ):
        return [own] * len(results)
    return [tuple(own[index] for index in indexes) for indexes in _moved(name, args, kwargs, results)]


def united(operands: Sequence[Tensor], result: Tensor, rows_of: Callable[[Any], Rows], is_aligned: bool) -> Rows:
    """Unless the operands are aligned at dimension 0, as a model's inputs are, one with fewer dimensions is broadcast."""
    known = [(operand, rows_of(operand)) for operand in operands if rows_of(operand)]
    count = max((len(rows) for _, rows in known), default=0)
    for operand, rows in known:
        is_in_step = result.dim() and len(rows) == len(result) and (is_aligned or operand.dim() == result.dim())
        if len(rows) > 1 and not is_in_step:
            return UNKNOWN
    return tuple(_NOTHING.union(*(rows[index % len(rows)] for _, rows in known)) for index in range(count))


def _dimension(args: Any, kwargs: Any, position: int, tensor: Tensor, default: int = 0) -> int:
    """Return -1 for anything but one dimension."""
    given = kwargs.get("dim", kwargs.get("axis", args[position] if len(args) > position else None))
    if given is None:
        return default
    return given % max(tensor.dim(), 1) if isinstance(given, int) else -1


def _joined(name: str, parts: Any, dimension: int, result: Tensor, rows_of: Callable[[Any], Rows]) -> Rows:
    if dimension:
        return united(parts, result, rows_of, is_aligned=True)
    joined: list[frozenset[Any]] = []
    for part in parts:
        rows = rows_of(part) or (_NOTHING,)
        if name == "stack":
            joined.append(_NOTHING.union(*rows))
        else:
            joined += rows * len(part) if len(rows) == 1 else rows
    return tuple(joined) if any(joined) and len(joined) == len(result) else UNKNOWN


def _moved(name: str, args: Any, kwargs: Any, results: list[Tensor]) -> list[Sequence[int]]:
    """Return, for each result, the row of the first argument that each of its rows is. Nothing stands for unknown."""
    tensor, result = args[0], results[0]
    count = len(tensor)
    numbers = torch.arange(count, device="cpu")
    rest = args[1] if len(args) == 2 and isinstance(args[1], (list, tuple)) else args[1:]
    if name in ("chunk", "split", "unbind") and _dimension(args, kwargs, _ALONG[name], tensor) == 0:
        lengths = [1 if name == "unbind" else len(each) for each in results]
        return [part.tolist() for part in numbers.split(lengths)]
    if name == "getitem":
        return [_indexed(numbers, args[1], tensor, result)]
    if not result.dim():
        return []
    if name == "repeat" and result.dim() == tensor.dim():
        return [list(range(count)) * (len(result) // count)]
    is_interleaved = name == "repeat_interleave" and _dimension(args, kwargs, 2, tensor, default=-1) == 0
    if (name in _RESHAPING or (is_interleaved and isinstance(args[1], int))) and len(result) % count == 0:
        return [numbers.repeat_interleave(len(result) // count).tolist()]
    if name == "index_select" and len(args) == 3:
        return [args[2].tolist()]
    if name == "flip" and rest:
        return [(numbers.flip(0) if 0 in rest else numbers).tolist()]
    if name == "roll" and kwargs.get("dims", args[-1]) == 0 and len(args) > 1:
        return [numbers.roll(args[1]).tolist()]
    return [range(count)] if _keeps_its_rows(name, tensor, rest, result) else []


def _keeps_its_rows(name: str, tensor: Tensor, dimensions: Any, result: Tensor) -> bool:
    if name == "permute":
        return list(dimensions[:1]) == [0]
    if name == "transpose":
        return len(dimensions) == 2 and all(isinstance(each, int) and each % tensor.dim() for each in dimensions)
    return name == "expand" and result.dim() == tensor.dim()


def _indexed(numbers: Tensor, index: Any, tensor: Tensor, result: Tensor) -> Sequence[int]:
    first, *others = index if isinstance(index, tuple) and index else (index,)
    if not all(each is None or each is Ellipsis or isinstance(each, (int, slice)) for each in others):
        return []
    if first is Ellipsis:
        return range(len(numbers)) if len([each for each in others if each is not None]) < tensor.dim() else []
    if isinstance(first, Tensor):
        first = first.cpu()
    if first is None or isinstance(first, bool) or getattr(first, "ndim", 0) > 1:
        return []
    taken: list[int] = numbers[first].reshape(-1).tolist()
    return taken if len(taken) == 1 or len(taken) == len(result) else []
