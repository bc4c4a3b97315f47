"""The helpers that let Pyramid-Flow load its own checkpoints, and go on at the same place in the data."""

from __future__ import annotations

import os
from importlib import import_module
from typing import Any

import numpy as np
import torch


def allow_numpy_numbers() -> None:
    """Lets torch's safe loader read the numpy values in a checkpoint, whether numpy 1 or 2 wrote them."""
    if torch.__version__ < "2.4":  # it loads anything
        return
    multiarray = import_module("numpy._core.multiarray" if np.__version__ >= "2" else "numpy.core.multiarray")
    allowed: list[Any] = [multiarray.scalar, np.dtype, type(np.dtype("float64"))]
    if torch.__version__ >= "2.6":
        for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
            allowed += [(getattr(multiarray, name), f"{module}.{name}") for name in ("scalar", "_reconstruct")]
    torch.serialization.add_safe_globals(allowed)


def keep_data_position(args: Any, accelerator: Any, batches: Any) -> None:
    """Saves each rank's place in the data with every checkpoint, and goes back there when one is loaded."""
    bucketeer = getattr(batches, "iter_loader", batches)
    if not hasattr(bucketeer, "buckets"):
        print("WARNING: this is not a bucketing loader, so a resumed run reads the data from its start")
        return
    loader = bucketeer._dataloader
    first_epoch = bucketeer._epoch
    name = f"data_position_{accelerator.process_index}.pt"
    # A saved position holds only while all of these are the same.
    setup = [len(loader.dataset), len(loader), loader.batch_size, accelerator.num_processes, list(bucketeer.buckets)]
    setup += [getattr(args, flag, None) for flag in ("seed", "resolution", "load_text_encoder")]

    def save(models: Any, weights: Any, folder: str) -> None:
        epochs_begun = bucketeer._epoch - first_epoch + 1
        left_in_epoch = len(bucketeer.iterator) - bucketeer.iterator._num_yielded
        batches_read = epochs_begun * len(loader) - left_in_epoch
        state = {"format_version": 1, "setup": setup, "batches_read": batches_read, "buckets": bucketeer.buckets}
        torch.save(state, os.path.join(folder, name))

    def load(models: Any, folder: str) -> None:
        path = os.path.join(folder, name)
        state = torch.load(path, map_location="cpu", weights_only=True) if os.path.exists(path) else {}
        if state.get("format_version", 1) != 1:
            raise SystemExit(f"{path} has format {state['format_version']}, and this script reads 1. Update it.")
        if state.get("setup") == setup:
            bucketeer.buckets = state["buckets"]
            skip_to(state["batches_read"])
        else:
            print(f"WARNING: {folder} has no position for this data and these flags, so its step sets the position")
            step = int(os.path.normpath(folder).rpartition("-")[2])
            skip_to(step * args.gradient_accumulation_steps)

    def skip_to(batches_read: int) -> None:
        # An epoch that was just finished stays the current one, because starting the next draws a random number.
        epochs_done = max(batches_read - 1, 0) // len(loader)
        bucketeer._epoch = first_epoch + epochs_done
        loader.sampler.set_epoch(bucketeer._epoch if epochs_done else 0)
        read_in_epoch = batches_read - epochs_done * len(loader)
        rest_of_epoch = torch.utils.data.DataLoader(
            loader.dataset,
            batch_sampler=list(loader.batch_sampler)[read_in_epoch:],
            num_workers=loader.num_workers,
            collate_fn=loader.collate_fn,
            pin_memory=loader.pin_memory,
            # With a generator of its own, the loader draws nothing from the run's random numbers.
            generator=torch.Generator().manual_seed(hash((batches_read, accelerator.process_index))),
        )
        bucketeer.iterator = iter(rest_of_epoch)

    accelerator.register_save_state_pre_hook(save)
    accelerator.register_load_state_pre_hook(load)
