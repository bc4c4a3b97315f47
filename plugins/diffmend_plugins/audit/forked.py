"""The functions that the auditor calls in a forked process, where torch is loaded and the script runs.

They change classes and random states for good, which does no harm because the process ends with the call.
"""

from __future__ import annotations

import hashlib
import os
import random
import shutil
import sys
import time
from importlib import import_module
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Mapping, Sequence

import numpy
import requests
import torch
from accelerate import PartialState
from safetensors.torch import load_file

from diffmend_plugins.audit.confine import Unmeasurable, confined
from diffmend_plugins.audit.parsing import defaults_of
from diffmend_plugins.harness.cpu import autocast_like_cuda, normalise_like_cuda
from diffmend_plugins.harness.generating import generate_little
from diffmend_plugins.harness.joining import join_like_cuda
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.services import mock_the_hub, mock_wandb
from diffmend_plugins.harness.sharding import use_fsdp
from diffmend_plugins.harness.spying import around
from diffmend_plugins.harness.zero import use_deepspeed
from diffmend_plugins.tracer.adapters import Adapters
from diffmend_plugins.tracer.alarms import Alarms
from diffmend_plugins.tracer.arithmetic import draw_the_ends, mixtures_in, scheduler_in
from diffmend_plugins.tracer.bases import save_variant
from diffmend_plugins.tracer.capture import Capture
from diffmend_plugins.tracer.comparing import compared
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.gradients import gradients_at_steps
from diffmend_plugins.tracer.looks import looks_of_pictures
from diffmend_plugins.tracer.output import read_output, tensors_in
from diffmend_plugins.tracer.probe import Probe
from diffmend_plugins.tracer.recorder import Recorder, digest
from diffmend_plugins.tracer.rows import Trace
from diffmend_plugins.tracer.run_log import DEEPSPEED, FSDP, LATER, Run, RunLog
from diffmend_plugins.tracer.watcher import Watcher

_MODEL_FLAGS = ("--pretrained_model_name_or_path", "--pretrained_teacher_model")


def options_of(script: str, scratch: Path, module: str) -> dict[str, object]:
    """Run the script until it parses its arguments, and return the flags that it has, with their defaults."""
    model = import_module(module).MODEL
    if (model.known_by or model.denoiser).__name__.encode() not in Path(script).read_bytes():
        raise Unmeasurable("it names no denoiser that there is a tiny model for")
    return defaults_of(script, scratch, [*_MODEL_FLAGS, *model.flags(scratch)])


def versions() -> dict[str, str]:
    names = ("diffusers", "transformers", "accelerate", "peft", "torch")
    return {name: str(import_module(name).__version__) for name in names if name in sys.modules}


def save_model(module: str, folder: Path) -> Mapping[str, object]:
    """Return the flags that this model needs."""
    model = import_module(module).MODEL
    torch.manual_seed(0)
    model.save(folder)
    return {**dict.fromkeys(_MODEL_FLAGS, folder), **model.flags(folder)}


def save_wide_model(module: str, folder: Path) -> bool:
    """Return whether the family has one."""
    save = import_module(module).MODEL.save_wide
    torch.manual_seed(0)
    if save:
        save(folder)
    return bool(save)


def _fetch(real: Any, url: str, **options: Any) -> Any:
    """For a script that takes its validation image by URL alone."""
    return SimpleNamespace(raw=BytesIO(Path(url).read_bytes())) if os.path.isfile(url) else real(url, **options)


def vary_model(module: str, folder: Path, variant: Path, kind: str) -> None:
    if kind == LATER:
        torch.manual_seed(0)
        import_module(module).MODEL.save_later(variant)
    else:
        save_variant(folder, variant, kind)


def find_local_loras() -> None:
    """With the hub offline, older releases will not look for a LoRA's file name even in a local folder."""
    import_module("diffusers").StableDiffusionPipeline  # noqa: B018 (which imports their loaders)
    for name, module in list(sys.modules.items()):
        if name.startswith("diffusers.loaders"):
            vars(module)["HF_HUB_OFFLINE"] = False


def run_example(script: str, flags: Sequence[object], ambient: int = 0) -> None:
    find_local_loras()
    around(requests, "get", _fetch)
    start = int(os.environ.get("RANK", 0)) + 100 * ambient  # as unrelated as two processes, but repeatable
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(start)
    entropy = random.Random(f"entropy {start}")
    around(
        random.Random,
        "seed",
        lambda real, own, a=None, **rest: real(own, entropy.random() if a is None else a, **rest),
    )
    run_script(script, flags)
    if PartialState(cpu=True).num_processes != int(os.environ.get("WORLD_SIZE", 1)):
        raise Unmeasurable("the ranks did not join one process group")


def train(script: str, flags: Sequence[object], scratch: Path, ambient: int = 0) -> None:
    with confined(scratch):
        run_example(script, flags, ambient)


def in_family(module: str, function: Any, *arguments: Any) -> Any:
    """Call it with whatever the scripts of this family need in order to run here."""
    import_module(module).MODEL.before_running()
    return function(*arguments)


def train_unobserved(script: str, flags: Sequence[object], scratch: Path, module: str) -> None:
    generate_little()
    in_family(module, train, script, flags, scratch)


def digests_in(folder: Path) -> dict[str, str]:
    digests = {}
    for file in folder.rglob("*.safetensors"):
        for name, tensor in load_file(file).items():
            digests[f"{file.relative_to(folder)}: {name}"] = hashlib.sha256(
                tensor.float().numpy().tobytes()
            ).hexdigest()
    return digests


def _remove_slowly(real: Any, path: Any, *args: Any, **kwargs: Any) -> None:
    """A real checkpoint takes long enough to delete that every rank which looks for it still finds it."""
    if "checkpoint-" in os.path.basename(path):
        time.sleep(0.3)
    real(path, *args, **kwargs)


def launch_as(run: Run) -> None:
    if run.engine:
        around(shutil, "rmtree", _remove_slowly)
    if run.engine == DEEPSPEED:
        use_deepspeed()
    if "--report_to=wandb" in run.switches:
        mock_wandb()
    if run.engine == FSDP:
        use_fsdp()
    if run.launcher_precision:
        os.environ["ACCELERATE_MIXED_PRECISION"] = run.launcher_precision  # as `accelerate launch` hands it over
    if {"fp16", "--mixed_precision=fp16"} & {run.launcher_precision, *run.switches}:
        autocast_like_cuda()
        normalise_like_cuda()
        join_like_cuda()


def trace(
    script: str,
    flags: Sequence[object],
    scratch: Path,
    module: str,
    base: Path,
    data: TracerData,
    run: Run,
    logs: Path,
) -> Trace:
    alarms = Alarms(logs, is_probed=True)
    model = import_module(module).MODEL
    model.before_running()
    probe = Probe(model, base, data)
    gradients = gradients_at_steps()
    mock_the_hub([], [])
    generate_little()
    launch_as(run)
    train(script, flags, scratch, run.ambient)
    return probe.trace._replace(alarms=alarms.raised(), step_gradients=gradients)


def watch(
    script: str,
    flags: Sequence[object],
    scratch: Path,
    module: str,
    base: Path,
    data: TracerData,
    run: Run,
    logs: Path,
    output: Path,
) -> RunLog:
    alarms = Alarms(logs)
    model = import_module(module).MODEL
    model.before_running()
    capture = Capture(model) if run.compares else None
    generate_little()
    watcher, recorder, adapters = Watcher(model, base), Recorder(model), Adapters()
    watcher.log.step_gradients = gradients_at_steps()
    mock_the_hub(watcher.log.uploaded, watcher.log.cards)
    if data.formats:
        watcher.log.looks = looks_of_pictures(model)
    if capture and run.compares == "arithmetic":
        draw_the_ends(capture)
    launch_as(run)
    train(script, flags, scratch, run.ambient)
    watcher.log.alarms = alarms.raised()
    watcher.log.summary = recorder.summary()
    if PartialState().is_main_process:
        if run.reads_output and not output.exists():
            output = recorder.output_folder
        watcher.log.saved = {name: digest(tensor) for name, tensor in tensors_in(output).items()}
        if run.reads_output:
            read_output(output, model, base, watcher, adapters)
        if capture and run.compares == "arithmetic":
            watcher.log.mixtures, watcher.log.scheduler = mixtures_in(capture.steps), scheduler_in(base)
        elif capture:
            watcher.log.comparison = compared(capture, watcher.log.options, data, run, base, output)
    return watcher.log
