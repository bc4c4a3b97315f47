"""Runs the real entry script in a forked process, and notes down what it loads, trains on, logs and prints."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from types import SimpleNamespace

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from diffmend_plugins.harness.cpu import autocast_like_cuda
from diffmend_plugins.harness.device import DEVICE
from diffmend_plugins.harness.spying import after
from tests.upstream.pyramid_flow import jobs


def train(path, arguments, null=None, spikes=(), fp16=False, patience=0):
    """The model gets a corner of each clip, which is ten times as fast. `spikes` numbers micro-batches to blow up.

    `patience` is the seconds that the trainer waits for a worker's batch, which it otherwise does for ever.
    """
    seen = SimpleNamespace(loaded=[], clips=[], losses=[], positions=[], logged=[], output="")
    pipeline = jobs.pipeline_class()
    if null and os.path.exists(null):  # so that no proof depends on text-features
        pipeline.null_text_embeds = torch.load(null)
    real_call, real_sleep = pipeline.__call__, time.sleep

    def call(self, video, text, *args, **kwargs):
        seen.clips.append(video.flatten(1)[:, 0].tolist())
        side = 64 if video.shape[1] == 3 else 8
        corner = video[..., :side, :side] * (30 if len(seen.losses) in spikes else 1)
        # As DDP and FSDP would, so that no proof on one rank depends on assemble-text.
        result = real_call(self, corner, send_to_device(text, DEVICE), *args, **kwargs)
        seen.losses.append(result[0].item())
        return result

    pipeline.__call__ = call
    time.sleep = lambda seconds: real_sleep(0 if seconds == 2 else seconds)  # upstream's pause after each pass
    after(pipeline, "sample_stage_length", lambda result, *_: seen.positions.append(result))
    after(Accelerator, "log", lambda _, self, values: seen.logged.append(values))
    after(torch, "load", lambda _, file: seen.loaded.append(os.path.basename(str(file))))
    if patience:
        after(torch.utils.data.DataLoader, "__init__", lambda _, loader, *rest: setattr(loader, "timeout", patience))
    if fp16:
        autocast_like_cuda()
    with _output_into(seen):
        jobs.entry_script(path, arguments)
    return seen


def output_of(path, arguments):
    seen = SimpleNamespace()
    with _output_into(seen):
        jobs.script(path, arguments)
    return seen.output


@contextmanager
def _output_into(seen):
    """By descriptor, so that what the loader's workers write is there too."""
    log = os.dup(2)
    with tempfile.TemporaryFile("a+", errors="replace") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
        try:
            yield
        finally:
            sys.stdout.flush()
            for descriptor in (1, 2):
                os.dup2(log, descriptor)
            file.seek(0)
            seen.output = file.read()
            sys.stderr.write(seen.output)
