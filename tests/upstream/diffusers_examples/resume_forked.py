"""Notes which rows a script trains on, and how many batches it loads to get there. It runs in a forked process."""

import os
from typing import NamedTuple

import torch
from accelerate import Accelerator
from accelerate.data_loader import DataLoaderShard
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.recorder import digest


class Seen(NamedTuple):
    batches: list  # the grey of each row, for each batch that is trained on
    loads: list  # for each of those, how many batches had been loaded
    weights: list  # a digest after each step
    printed: list
    random_states: list  # a digest of torch's, for each batch


def trained_rows(script, flags, scratch, ambient=0, rank_without_file=None):
    """`ambient` stands for the randomness that a process starts with. In a flag, `<rank>` stands for its number."""
    flags = [str(flag).replace("<rank>", os.environ.get("RANK", "0")) for flag in flags]
    seen, latest, loaded = Seen([], [], [], [], []), [], []

    def iterate(real, loader):
        for batch in real(loader):
            latest[:] = [round(float(row.mean()), 2) for row in batch["pixel_values"]]
            yield batch

    def note_batch(*_):
        seen.batches.append(list(latest))
        seen.loads.append(len(loaded))
        seen.random_states.append(digest(torch.get_rng_state()))

    def note_step(optimizer, *_):
        seen.weights.append(digest(*optimizer.param_groups[0]["params"]))

    def load_state(real, accelerator, folder):
        is_elsewhere = accelerator.process_index == rank_without_file
        return real(accelerator, folder.replace("checkpoint-", "other-node/checkpoint-") if is_elsewhere else folder)

    around(DataLoaderShard, "__iter__", iterate)
    around(Accelerator, "load_state", load_state)
    after(_MapDatasetFetcher, "fetch", lambda *_: loaded.append(True))
    after(Accelerator, "backward", note_batch)
    after(Accelerator, "print", lambda _, accelerator, *words: seen.printed.extend(words))
    register_optimizer_step_post_hook(note_step)
    train(script, flags, scratch, ambient)
    return seen
