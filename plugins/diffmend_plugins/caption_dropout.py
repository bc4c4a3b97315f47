"""Caption dropout that never reads or advances a global generator, so that a resumed run drops the same captions."""

from __future__ import annotations

import numbers
from typing import Any, Iterable, Mapping

import torch


def validate_caption_dropout_probability(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"The dropout probability must be a real number, not {value!r}.")
    if not (value <= 1 and not value < 0):  # NaN fails the first test
        raise ValueError(f"The dropout probability must be between 0 and 1, not {value!r}.")
    return float(value)


def checked_integer(name: str, value: object, least: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}.")
    if least is not None and int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}.")
    return int(value)


def mix_words(*words: int) -> int:
    """Hash integers to 63 bits, with SplitMix64's finaliser."""
    state = 0x510E527FADE682D1
    for word in words:
        # This sum is not wrapped to 64 bits. Published runs depend on that.
        state ^= word % 2**64 + 0x9E3779B97F4A7C15 + state * 64 % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return state % 2**63


def derive_caption_dropout_seed(base_seed: int, global_rank: int, global_step: int) -> int:
    address = checked_integer("global_rank", global_rank, 0), checked_integer("global_step", global_step, 0)
    return mix_words(checked_integer("base_seed", base_seed), *address, 0x43415054494F4E01)


def sample_caption_dropout_mask(
    probability: float, batch_size: int, *, base_seed: int, global_rank: int, global_step: int
) -> torch.Tensor:
    """The rows of one rank's batch to drop. Every micro-step of a step gets the same mask."""
    probability = validate_caption_dropout_probability(probability)
    batch_size = checked_integer("batch_size", batch_size, 1)
    generator = torch.Generator("cpu").manual_seed(derive_caption_dropout_seed(base_seed, global_rank, global_step))
    return torch.rand(batch_size, generator=generator, dtype=torch.float32, device="cpu") < probability


def caption_dropout_draws(samples: Iterable[int] | torch.Tensor, *, base_seed: int, epoch: int = 0) -> torch.Tensor:
    """One number in [0, 1) for each sample, from the seed, the epoch and the sample's own number alone."""
    address = checked_integer("base_seed", base_seed), checked_integer("epoch", epoch, 0)
    listed = samples.tolist() if isinstance(samples, torch.Tensor) else samples
    if not hasattr(listed, "__iter__"):
        raise TypeError(f"samples must be a sequence of integers, not {samples!r}.")
    bits = [mix_words(*address, checked_integer("A sample's number", n, 0), 0x43415054494F4E02) for n in listed]
    return torch.tensor([(word >> 10) / 2**53 for word in bits], dtype=torch.float64, device="cpu")


def caption_dropout_mask_for_samples(
    probability: float, samples: Iterable[int] | torch.Tensor, *, base_seed: int, epoch: int = 0
) -> torch.Tensor:
    """The samples to drop. It is the same however they are split over ranks, batches and micro-steps."""
    return caption_dropout_draws(samples, base_seed=base_seed, epoch=epoch) < validate_caption_dropout_probability(
        probability
    )


def replace_prompt_embeds_with_negative(
    conditional_dict: Mapping[str, Any], unconditional_dict: Mapping[str, Any], dropout_mask: torch.Tensor
) -> dict[str, Any]:
    """Swaps `prompt_embeds` alone. With an attention mask or a pooled vector, use `replace_conditioning`."""
    _check_mask(dropout_mask)
    kept, null = _tensor(conditional_dict, "prompt_embeds"), _tensor(unconditional_dict, "prompt_embeds")
    if kept.shape != null.shape:
        raise ValueError(f"prompt_embeds differ in shape: {tuple(kept.shape)} and {tuple(null.shape)}.")
    return {**conditional_dict, "prompt_embeds": _swap("prompt_embeds", kept, null, dropout_mask)}


def replace_conditioning(
    conditional_dict: Mapping[str, Any],
    unconditional_dict: Mapping[str, Any],
    dropout_mask: torch.Tensor,
    *,
    embeds_key: str = "prompt_embeds",
    mask_key: str = "prompt_attention_mask",
    pooled_key: str = "pooled_prompt_embeds",
) -> dict[str, Any]:
    """Swaps the embeddings, the attention mask, the pooled vector, and any other tensor that both dicts have.

    The null conditioning is one row or a whole batch. The shorter embeddings are padded on the right, under the mask.
    """
    _check_mask(dropout_mask)
    sides = [dict(conditional_dict), dict(unconditional_dict)]
    embeds = [_tensor(side, embeds_key) for side in sides]
    shapes = [tuple(each.shape) for each in embeds]
    if len(shapes[0]) != 3 or len(shapes[1]) not in (2, 3):
        raise ValueError(
            f"{embeds_key} must be [B, L, D], and the null one that or [L, D], not {shapes[0]} and {shapes[1]}."
        )
    length = max(shape[-2] for shape in shapes)
    given = [_tensor(side, mask_key) for side in sides if side.get(mask_key) is not None]
    if given or shapes[0][-2] != shapes[1][-2]:
        if mask_key not in conditional_dict:
            raise KeyError(
                f"The batch has no {mask_key!r} to hide padding behind ({shapes[0]} and {shapes[1]}); give it one, or None."
            )
        for side, own in zip(sides, embeds):
            mask = own.new_ones(own.shape[:-1], dtype=torch.long) if side.get(mask_key) is None else side[mask_key]
            if mask.shape != own.shape[:-1]:
                raise ValueError(f"{mask_key} has shape {tuple(mask.shape)}, but its embeddings {tuple(own.shape)}.")
            missing = length - own.shape[-2]
            side[mask_key] = torch.nn.functional.pad(mask.to(given[0].dtype if given else torch.long), (0, missing))
            side[embeds_key] = torch.nn.functional.pad(own, (0, 0, 0, missing)) if missing else own
    batch, null = sides
    keys = [key for key in batch if torch.is_tensor(batch[key]) and (key in null or key == pooled_key)]
    return {**batch, **{key: _swap(key, batch[key], _tensor(null, key), dropout_mask) for key in keys}}


def _tensor(entries: Mapping[str, Any], key: str) -> torch.Tensor:
    value = entries.get(key)
    if not isinstance(value, torch.Tensor):
        raise KeyError(f"Expected a tensor {key!r}, but found {type(value).__name__} among the keys {list(entries)}.")
    return value


def _check_mask(mask: object) -> None:
    if not isinstance(mask, torch.Tensor):
        raise TypeError(f"The dropout mask must be a tensor, not {mask!r}.")
    if mask.ndim != 1 or mask.dtype != torch.bool:
        raise ValueError(f"The dropout mask must be a bool vector, not {mask.dtype} of shape {tuple(mask.shape)}.")


def _swap(key: str, kept: torch.Tensor, null: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    if kept.shape[:1] != mask.shape:
        raise ValueError(f"The dropout mask has {len(mask)} rows, but {key} has shape {tuple(kept.shape)}.")
    if null.shape not in (kept.shape, kept.shape[1:], (1, *kept.shape[1:])):
        raise ValueError(f"The null {key} has shape {tuple(null.shape)}, which does not fit {tuple(kept.shape)}.")
    if (kept.dtype, kept.device) != (null.dtype, null.device):
        raise ValueError(f"{key} is {kept.dtype} on {kept.device}, but the null one is {null.dtype} on {null.device}.")
    return torch.where(mask.to(kept.device).view(-1, *[1] * (kept.ndim - 1)), null, kept)
