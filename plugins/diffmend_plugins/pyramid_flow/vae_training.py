"""The helpers of the trainer of Pyramid-Flow's VAE."""

from __future__ import annotations

import os
from contextlib import contextmanager
from typing import Any, Iterator

import torch


def folder_of_stage(args: Any) -> str:
    """A run from --pretrained_vae_weight neither resumes nor overwrites a run that started from other weights."""
    folder: str = args.output_dir
    stage = 1
    while os.path.exists(os.path.join(folder, "checkpoint.pth")):
        start = torch.load(os.path.join(folder, "checkpoint.pth"), map_location="cpu")["args"].pretrained_vae_weight
        if start and (not os.path.exists(start) or os.path.samefile(start, args.pretrained_vae_weight)):
            break  # it is this run, whose first weights may have been moved
        stage += 1
        folder = os.path.join(args.output_dir, f"stage{stage}")
        print(f"The checkpoint so far is of a run from other weights, so this run uses {folder}")
    os.makedirs(folder, exist_ok=True)
    return folder


def skip_batches(batches: Any, count: int) -> None:
    """Moves an `IterLoader` on, without loading what it skips."""
    loader = batches._dataloader
    passes, read_in_pass = divmod(count, len(loader))
    batches._epoch += passes
    loader.sampler.set_epoch(batches._epoch if passes else 0)
    rest_of_pass = torch.utils.data.DataLoader(
        loader.dataset,
        batch_sampler=list(loader.batch_sampler)[read_in_pass:],
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        pin_memory=loader.pin_memory,
    )
    batches.iter_loader = iter(rest_of_pass)


@contextmanager
def gradients_averaged(module: torch.nn.Module) -> Iterator[None]:
    """For a further backward pass. DDP averages only the first one after each forward pass."""

    def average(gradient: torch.Tensor) -> torch.Tensor:
        gradient = gradient.contiguous() / torch.distributed.get_world_size()
        torch.distributed.all_reduce(gradient)
        return gradient

    weights: list[Any] = [weight for weight in module.parameters() if weight.requires_grad]
    hooks = [weight.register_hook(average) for weight in weights]
    yield
    for hook in hooks:
        hook.remove()
