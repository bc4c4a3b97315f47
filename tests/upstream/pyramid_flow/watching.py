"""Runs the real entry script in a forked process, and notes down what it loads, trains on, logs and prints."""

import os
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device

from diffmend_plugins.harness.cpu import autocast_like_cuda
from diffmend_plugins.harness.spying import after, around
from tests.upstream.pyramid_flow import forked


def train(path, arguments, null=None, spikes=(), fp16=False, patience=0, side=8, float32=False, gradients=False):
    """The model gets a corner of each clip, which is ten times as fast. `spikes` numbers micro-batches to blow up.

    A spike may be a pair of a rank and that number. `patience` is the seconds that the trainer waits for a worker's batch, which it otherwise does for ever.
    """
    seen = SimpleNamespace(loaded=[], clips=[], losses=[], positions=[], logged=[], texts=[], steps=[], output="")
    pipeline = forked.pipeline_class()
    if null and os.path.exists(null):  # so that no proof depends on text-features
        pipeline.null_text_embeds = torch.load(null)
    real_call, real_sleep = pipeline.__call__, time.sleep

    def call(self, video, text, *args, **kwargs):
        seen.clips.append(video.flatten(1)[:, 0].tolist())
        size = side * (8 if video.shape[1] == 3 else 1)
        is_spike = {len(seen.losses), (int(os.environ.get("RANK", 0)), len(seen.losses))}.intersection(spikes)
        corner = video[..., :size, :size] * (60 if is_spike else 1)
        # As DDP and FSDP would, so that no proof on one rank depends on assemble-text.
        result = real_call(self, corner, send_to_device(text, "cuda"), *args, **kwargs)
        seen.losses.append(result[0].item())
        return result

    pipeline.__call__ = call
    time.sleep = lambda seconds: real_sleep(0 if seconds == 2 else seconds)  # upstream's pause after each pass
    after(pipeline, "sample_stage_length", lambda result, *_: seen.positions.append(result))
    after(Accelerator, "log", lambda _, self, values: seen.logged.append(values))
    after(torch, "load", lambda _, file: seen.loaded.append(os.path.basename(str(file))))
    if patience:
        after(torch.utils.data.DataLoader, "__init__", lambda _, loader, *rest: setattr(loader, "timeout", patience))
    if gradients:
        _watch_gradients(seen)
        after(pipeline, "get_text_embeddings", lambda text, _, __, rows, *___: seen.texts.append((text, rows)))
    if float32:
        around(Accelerator, "__init__", lambda real, self, **given: real(self, **{**given, "mixed_precision": "no"}))
    if fp16:
        autocast_like_cuda()
    with output_into(seen):
        forked.entry_script(path, arguments)
    return seen


def _watch_gradients(seen):
    """Under FSDP, these are the rank's own shards."""

    def clip(real, accelerator, parameters, limit):
        def gradients():
            return torch.cat([each.grad.flatten() for each in parameters if each.grad is not None]).cpu()

        parameters = list(parameters)
        before, norm = gradients(), real(accelerator, parameters, limit)
        seen.steps.append(SimpleNamespace(gradients=before, norm=norm.item(), clipped=gradients()))
        return norm

    around(Accelerator, "clip_grad_norm_", clip)


def flags_of(path):
    """The help of each flag by its name, and the text below them."""
    parsers = []
    after(ArgumentParser, "__init__", lambda _, parser, *__: parsers.append(parser))
    with suppress(SystemExit):
        forked.script(path, ["--no_such_flag"])
    return {each.dest: each.help for each in parsers[-1]._actions if each.dest != "help"}, parsers[-1].epilog


def flags_read(path, arguments, null):
    read = watch_flags()
    train(path, arguments, null)
    return read


def watch_flags():
    """A set that gets the flags whose given value is read once `main` has begun, by anything but the record of all flags."""
    read, overwritten = set(), set()

    class ObservedJob(Namespace):
        def __getattribute__(self, name):
            if sys._getframe(1).f_code.co_name != "get_args" and name not in overwritten:
                read.add(name)
            return super().__getattribute__(name)

        def __setattr__(self, name, value):
            overwritten.add(name)
            super().__setattr__(name, value)

    after(ArgumentParser, "parse_args", lambda flags, *_: setattr(flags, "__class__", ObservedJob))
    return read


def output_of(path, arguments):
    seen = SimpleNamespace()
    with output_into(seen):
        forked.script(path, arguments)
    return seen.output


@contextmanager
def output_into(seen):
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
