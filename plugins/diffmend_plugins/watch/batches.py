"""Reads a loader's batch, which is taken for the truth: row k of every field belongs together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Iterator, NamedTuple

import torch

from diffmend_plugins.watch.models import sample_of

_DEEPEST = 4
_MOST_ROWS = 1024  # a larger batch is not followed


class Row:
    """One row of one batch. Its values are kept as hashes, which are the same in every process."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self.tensors: dict[str, int] = {}  # by their field
        self.pictures: list[str] = []  # the fields that hold an image, a clip or a latent

    @property
    def picture(self) -> tuple[int, ...]:
        return tuple(self.tensors[field] for field in self.pictures)


class Cell(NamedTuple):
    """Where a tensor's row comes from: one field of one row. A tokenizer's output comes from its string instead."""

    row: Row
    field: str


def leaves_of(value: Any, path: str = "", depth: int = _DEEPEST) -> Iterator[tuple[str, Any]]:
    """Yield the tensors and the lists of strings in a batch or in a model's output, each with its path."""
    if isinstance(value, torch.Tensor) or _is_texts(value):
        yield path, value
    elif depth and isinstance(value, Mapping):
        for key, each in value.items():
            yield from leaves_of(each, f"{path}.{key}".lstrip("."), depth - 1)
    elif depth and isinstance(value, (list, tuple)):
        for index, each in enumerate(value):
            yield from leaves_of(each, f"{path}[{index}]", depth - 1)
    elif depth and not callable(value) and hasattr(value, "__dict__"):  # such as a VAE's distribution
        yield from leaves_of(vars(value), path, depth - 1)


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for _, leaf in leaves_of(value) if isinstance(leaf, torch.Tensor)]


def _is_texts(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and bool(value) and all(isinstance(each, str) for each in value)


def rows_of(batch: Any) -> tuple[list[Row], list[tuple[str, torch.Tensor]]]:
    """Return the rows, and the tensors that have one entry for each."""
    leaves = [(field, leaf) for field, leaf in leaves_of(batch) if _is_texts(leaf) or _is_plain(leaf)]
    largest = max((leaf for _, leaf in leaves if not _is_texts(leaf)), key=torch.numel, default=())
    rows = [Row() for _ in range(len(largest))] if len(largest) <= _MOST_ROWS else []
    tensors = []
    for field, leaf in leaves:
        if len(leaf) != len(rows):
            continue
        if _is_texts(leaf):
            for row, text in zip(rows, leaf):
                row.texts.append(text)
            continue
        tensors.append((field, leaf))
        for row, values in zip(rows, leaf):
            row.tensors[field] = hash_of(values)
            row.pictures += [field] if leaf.dim() > 3 else []
    return rows, tensors


def _is_plain(tensor: torch.Tensor) -> bool:
    return tensor.dim() > 0 and tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_complex())


def hash_of(tensor: torch.Tensor) -> int:
    """Of token ids it takes all. Python hashes numbers alike in every process, but for NaN."""
    return hash(tuple(sample_of(tensor, 1021).nan_to_num().tolist()))
