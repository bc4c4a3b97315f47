"""Synthetic image and video samples for smoke tests of Qwen3-VL. A sample depends on the seed and its index alone."""

from __future__ import annotations

import math
import operator
from itertools import chain
from typing import Any, Callable, Dict, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch.utils.data import Dataset

from diffmend_plugins.caption_dropout import checked_integer

Sample = Dict[str, torch.Tensor]
Builder = Callable[[Any], Any]

_VISION = {"patch_size": 16, "temporal_patch_size": 2, "in_channels": 3, "spatial_merge_size": 2}
_TOKENS = ("image_token_id", "video_token_id", "vision_start_token_id", "vision_end_token_id")
_REQUIRED = object()
_BUILDERS: dict[str, Builder] = {}


class SyntheticVLDataset(Dataset):  # type: ignore[type-arg]
    """Text, then each run of vision tokens between its start and end tokens, with text between and after."""

    def __init__(
        self, config: Any, *, num_samples: int, seq_length: int, grid: Sequence[int], seed: int, video: bool = False
    ) -> None:
        self._count = checked_integer("num_samples", num_samples, 0)
        self._seed = checked_integer("seed", seed)
        if not isinstance(video, (bool, np.bool_)):
            raise TypeError(f"video must be True or False, not {video!r}.")
        if not hasattr(grid, "__len__") or len(grid) != 3:
            raise ValueError(f"grid must be (t, h, w), not {grid!r}.")
        self.video = bool(video)
        self.grid = frames, height, width = tuple(
            checked_integer(f"Each side of the grid {grid!r}", side, 1) for side in grid
        )
        patch, temporal, channels, merge = (
            checked_integer(name, _look_up(config, f"vision_config.{name}", value), 1)
            for name, value in _VISION.items()
        )
        if height % merge or width % merge:
            raise ValueError(f"The merge size {merge} does not divide the height and width of the grid {self.grid}.")
        self._pixel_shape = (math.prod(self.grid), channels * temporal * patch**2)

        self._vocabulary = checked_integer("vocab_size", _look_up(config, "text_config.vocab_size"), len(_TOKENS) + 1)
        tokens = {name: checked_integer(name, _look_up(config, name), 0) for name in _TOKENS}
        if len(set(tokens.values())) < len(tokens) or max(tokens.values()) >= self._vocabulary:
            raise ValueError(
                f"The vision tokens {tokens} must differ, and lie in the vocabulary of {self._vocabulary}."
            )
        self._special = sorted(tokens.values())

        # -1 stands for a token of text.
        image, frame, start, end = tokens.values()
        runs, placeholder = (frames, frame) if video else (1, image)
        placeholders = [placeholder] * (math.prod(self.grid) // merge**2 // runs)
        one_run = [-1, start, *placeholders, end]
        layout = one_run * runs + [-1]
        self.seq_length = max(checked_integer("seq_length", seq_length, 1), len(layout))
        self._layout = np.array(layout + [-1] * (self.seq_length - len(layout)), dtype=np.int64)
        self._is_vision = self._layout == placeholder

    @classmethod
    def from_config(
        cls, config: Any, *, num_samples: int, seq_length: int, grid: Sequence[int], seed: int, video: bool = False
    ) -> SyntheticVLDataset:
        """`config` is a transformers `Qwen3VLConfig`, and `grid` is (t, h, w) in patches."""
        return cls(config, num_samples=num_samples, seq_length=seq_length, grid=grid, seed=seed, video=video)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Sample]:
        return map(self.__getitem__, range(self._count))

    def __getitem__(self, index: int) -> Sample:
        try:
            number = operator.index(index)
        except TypeError:
            raise TypeError(f"A sample's index must be an integer, not {index!r}.") from None
        if not -self._count <= number < self._count:
            raise IndexError(f"There is no sample {index} among {self._count}.")
        # torch's generator keeps 32 bits of its seed, so a large data set would repeat samples.
        rng = np.random.Generator(np.random.Philox(key=(self._seed % 2**64) << 64 | number % self._count))
        text = rng.integers(self._vocabulary - len(self._special), size=self.seq_length)
        for token in self._special:
            text += text >= token
        ids = np.where(self._layout < 0, text, self._layout)
        pixels, grid = ("pixel_values_videos", "video_grid_thw") if self.video else ("pixel_values", "image_grid_thw")
        arrays = {
            "input_ids": ids,
            "labels": np.where(self._is_vision, -100, ids),
            "attention_mask": np.ones_like(ids),
            "mm_token_type_ids": self._is_vision * np.int64(2 if self.video else 1),
            pixels: rng.standard_normal(self._pixel_shape, dtype=np.float32),
            grid: np.array(self.grid, dtype=np.int64),
        }
        return {key: torch.from_numpy(array) for key, array in arrays.items()}


def collate(samples: Sequence[Mapping[str, torch.Tensor]]) -> Sample:
    """Concatenates the pixels and stacks the rest. Images and videos may share a batch."""
    lengths = [len(sample["input_ids"]) for sample in samples]
    if len(set(lengths)) != 1:
        raise ValueError(f"A batch needs samples of one length, but got the lengths {lengths}.")
    batch = {}
    for key in dict.fromkeys(chain.from_iterable(samples)):
        join = torch.cat if key.startswith("pixel_values") else torch.stack
        batch[key] = join([sample[key] for sample in samples if key in sample])
    return batch


def register_dataset(name: str) -> Callable[[Builder], Builder]:
    """A decorator that adds a builder for `build_dataset`."""
    if not isinstance(name, str):
        raise TypeError(f"A builder's name must be a string, not {name!r}.")

    def add(builder: Builder) -> Builder:
        if _BUILDERS.setdefault(name, builder) is not builder:
            raise ValueError(f"There is a data set builder named {name!r} already.")
        return builder

    return add


def build_dataset(name: str, args: Any) -> Any:
    if name not in _BUILDERS:
        raise ValueError(f"There is no data set builder named {name!r}; known: {', '.join(sorted(_BUILDERS))}.")
    return _BUILDERS[name](args)


@register_dataset("vl_dummy")
def _vl_dummy(args: Any) -> SyntheticVLDataset:
    def integer(path: str, least: int | None = None) -> int:
        return checked_integer(path, _look_up(args, path), least)

    overrides = _look_up(args, "model.config_overrides", {})
    image = integer("data.image_token_id", 0)
    # Where the arguments are silent, the other tokens lie as in Qwen's own vocabulary, and no id is above them.
    defaults = (image, integer("data.video_token_id", 0), image - 3, image - 2)
    tokens = dict(zip(_TOKENS, defaults))
    for name in _TOKENS[2:]:
        tokens[name] = _look_up(overrides, name, _look_up(args, f"data.{name}", tokens[name]))
    vocabulary = _look_up(overrides, "text_config.vocab_size", max(tokens.values()) + 1)
    return SyntheticVLDataset(
        {
            **tokens,
            "text_config": {"vocab_size": vocabulary},
            "vision_config": _look_up(overrides, "vision_config", {}),
        },
        num_samples=integer("train.max_steps", 1) * integer("train.global_batch_size", 1),
        seq_length=integer("data.max_seq_len", 1),
        grid=[integer(f"data.vl_grid_{side}", 1) for side in "thw"],
        seed=integer("train.seed"),
        video=_look_up(args, "data.vl_video"),
    )


def _look_up(value: Any, path: str, default: Any = _REQUIRED) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else getattr(value, name, None)
    if value is None and default is _REQUIRED:
        raise ValueError(f"{path} is missing.")
    return default if value is None else value
