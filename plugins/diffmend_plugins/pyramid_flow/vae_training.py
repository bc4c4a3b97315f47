"""The helpers of the trainer of Pyramid-Flow's VAE."""

from __future__ import annotations

import os
import random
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
    passes = (count - 1) // len(loader)  # one that has just ended stays, since the next one draws a random number
    read_in_pass = count - passes * len(loader)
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


def rank_state_file(folder: str, epoch: int) -> str:
    rank, ranks = torch.distributed.get_rank(), torch.distributed.get_world_size()
    return os.path.join(folder, "rank_states", f"epoch{epoch}_rank{rank}_of_{ranks}.pt")


def save_rank_state(folder: str, epoch: int, scaler: Any) -> None:
    state = {"format_version": 1, "python": random.getstate(), "torch": torch.get_rng_state()}
    state["cuda"] = torch.cuda.get_rng_state() if torch.cuda.is_available() else None
    state["scaler"] = scaler.state_dict() if scaler else None
    os.makedirs(os.path.join(folder, "rank_states"), exist_ok=True)
    torch.save(state, rank_state_file(folder, epoch))


def load_rank_state(checkpoint: str, epoch: int, scaler: Any) -> None:
    file = rank_state_file(os.path.dirname(checkpoint), epoch)
    if not checkpoint or not os.path.exists(file):
        print(f"WARNING: there is no {file}, so the run goes on with new random numbers")
        return
    state = torch.load(file, weights_only=True)
    if state["format_version"] != 1:
        raise SystemExit(f"{file} has format {state['format_version']}, and this script reads 1. Update it.")
    random.setstate(state["python"])
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None and torch.cuda.is_available():
        torch.cuda.set_rng_state(state["cuda"])
    if scaler and state["scaler"]:
        scaler.load_state_dict(state["scaler"])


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
