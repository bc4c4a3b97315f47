"""Runs a trainer in a forked process, watched or not."""

import runpy

import torch
import torch.utils.checkpoint
import transformers

from diffmend_plugins.watch import hooks

transformers.PreTrainedTokenizerFast  # noqa: B018 (which is slow to load)


def train(script, logs):
    """Returns the trained weights and the generator's state, as bytes."""
    installed = logs and hooks.install(logs, 0)
    names = runpy.run_path(script, run_name="__main__")
    if installed:
        installed.watcher.end()
    weights = [*names["unet"].parameters(), *names["encoder"].parameters()]
    tensors = [getattr(each, "_local_tensor", each).detach().float() for each in weights]
    return [each.numpy().tobytes() for each in (*tensors, torch.get_rng_state())]
