"""Finds the checkpoint to resume from, and carries the place in the data over a restart."""

from __future__ import annotations

import os
import re
from importlib import import_module
from typing import Any

import numpy as np
import torch


def find_checkpoint(args: Any) -> str | None:
    """The absolute path of --resume, or else of the latest checkpoint in --output_dir."""
    if args.resume:
        inside = os.path.join(args.output_dir, args.resume)
        path = inside if os.path.isdir(inside) else args.resume
    else:
        names = os.listdir(args.output_dir) if args.output_dir else []
        steps = {int(name.rpartition("-")[2]): name for name in names if re.fullmatch(r"checkpoint-\d+", name)}
        if not steps:
            return None
        path = os.path.join(args.output_dir, steps[max(steps)])
    path = os.path.abspath(path)
    if not re.search(r"-\d+$", path):  # perhaps a link, such as `latest`
        path = os.path.realpath(path)
    if not (os.path.isdir(path) and re.search(r"-\d+$", path)):
        raise SystemExit(f"Cannot resume from {path}: name a folder that ends in its step, such as checkpoint-2000.")
    if not os.path.exists(os.path.join(path, "random_states_0.pkl")):  # accelerate writes it last
        raise SystemExit(
            f"{path} is incomplete: it has no random_states_0.pkl. If the run was stopped while saving, "
            "move that folder away, or name an earlier one with --resume."
        )
    return str(path)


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
    loader, first_epoch = bucketeer._dataloader, bucketeer._epoch
    name = f"data_position_{accelerator.process_index}.pt"
    setup = [len(loader.dataset), len(loader), loader.batch_size, accelerator.num_processes, list(bucketeer.buckets)]
    setup += [getattr(args, flag, None) for flag in ("seed", "resolution", "load_text_encoder")]

    def save(models: Any, weights: Any, folder: str) -> None:
        left = len(bucketeer.iterator) - bucketeer.iterator._num_yielded
        read = (bucketeer._epoch - first_epoch + 1) * len(loader) - left
        state = {"format_version": 1, "setup": setup, "batches_read": read, "buckets": bucketeer.buckets}
        torch.save(state, os.path.join(folder, name))

    def load(models: Any, folder: str) -> None:
        path = os.path.join(folder, name)
        state = torch.load(path, map_location="cpu", weights_only=True) if os.path.exists(path) else {}
        if state.get("format_version", 1) != 1:
            raise SystemExit(f"{path} has format {state['format_version']}, and this script reads 1. Update it.")
        if state.get("setup") == setup:
            read, bucketeer.buckets = state["batches_read"], state["buckets"]
        else:
            print(f"WARNING: {folder} has no position for this data and these flags, so its step sets the position")
            read = int(os.path.normpath(folder).rpartition("-")[2]) * args.gradient_accumulation_steps
        # A pass that was just finished stays the current one, because starting the next draws a random number.
        passes = max(read - 1, 0) // len(loader)
        bucketeer._epoch = first_epoch + passes
        loader.sampler.set_epoch(bucketeer._epoch if passes else 0)
        rest = list(loader.batch_sampler)[read - passes * len(loader) :]
        options = {key: getattr(loader, key) for key in ("num_workers", "collate_fn", "pin_memory")}
        options["generator"] = torch.Generator().manual_seed(hash((read, accelerator.process_index)))
        bucketeer.iterator = iter(torch.utils.data.DataLoader(loader.dataset, batch_sampler=rest, **options))

    accelerator.register_save_state_pre_hook(save)
    accelerator.register_load_state_pre_hook(load)
