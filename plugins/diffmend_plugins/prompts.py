"""Joins prompt embeddings of different lengths into one batch, with the attention mask that hides the padding."""

from __future__ import annotations

import torch


def concat_prompt_embeds(*pairs: tuple[torch.Tensor, torch.Tensor | None]) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Join pairs of embeddings [B, L, D] and mask [B, L], padding on the right. A mask of `None` means all ones."""
    shapes = [(tuple(embeds.shape), None if mask is None else tuple(mask.shape)) for embeds, mask in pairs]
    if not pairs or any(len(e) != 3 or e[2:] != shapes[0][0][2:] or m not in (None, e[:2]) for e, m in shapes):
        raise ValueError(f"Expected embeddings [B, L, D] of one width, with masks [B, L] or None, but got {shapes}.")
    kinds = [(embeds.dtype, embeds.device) for embeds, _ in pairs]
    if len(set(kinds)) > 1:
        raise ValueError(f"The embeddings {shapes} differ in dtype or device: {kinds}.")

    length = max(embeds.shape[1] for embeds, _ in pairs)
    pad = torch.nn.functional.pad
    joined = torch.cat([e if e.shape[1] == length else pad(e, (0, 0, 0, length - e.shape[1])) for e, _ in pairs])
    if all(mask is None and embeds.shape[1] == length for embeds, mask in pairs):
        return joined, None

    mask_dtype = next((mask.dtype for _, mask in pairs if mask is not None), torch.long)
    joined_mask = joined.new_zeros(joined.shape[:2], dtype=mask_dtype)
    for rows, (embeds, mask) in zip(joined_mask.split([len(embeds) for embeds, _ in pairs]), pairs):
        rows[:, : embeds.shape[1]] = 1 if mask is None else mask
    return joined, None if joined_mask.all() else joined_mask


def join_prompts(*pairs: tuple[torch.Tensor, torch.Tensor | None]) -> tuple[torch.Tensor, torch.Tensor | None]:
    """Join pairs of embeddings and mask, padding on the right. A mask of `None` means all ones."""
    rows: list[torch.Tensor] = []
    masks: list[torch.Tensor] = []
    for embeds, mask in pairs:
        rows.extend(embeds)
        masks.extend(embeds.new_ones(embeds.shape[:2], dtype=torch.long) if mask is None else mask)
    mask = torch.nn.utils.rnn.pad_sequence(masks, batch_first=True)
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True), None if mask.all() else mask
