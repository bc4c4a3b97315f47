"""The functions that run in a forked process, in the folder of a checkout. They change classes and random states for good."""

from __future__ import annotations

import io
import os
import random
from argparse import ArgumentParser
from contextlib import redirect_stdout
from copy import copy
from importlib import import_module
from pathlib import Path
from typing import Any, Sequence

import numpy
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook

from diffmend_plugins.audit.confine import Unmeasurable, confined
from diffmend_plugins.audit.parsing import defaults_of
from diffmend_plugins.audit.pyramid_vae.log import DISCRIMINATOR, VAE, Batch, Update, VaeLog
from diffmend_plugins.harness.cpu import do_without_cuda, multiply_in_float32, send_cuda_to_cpu
from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.plain_ddp import run_ddp_here, scale_losses_briskly
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.spying import after
from diffmend_plugins.tiny.pyramid_flow import narrow_the_perceptual_network, save_vae_and_loss
from diffmend_plugins.tracer.alarms import Alarms
from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.gradients import gradients_at_steps
from diffmend_plugins.tracer.recorder import Recorder, digest
from diffmend_plugins.tracer.run_log import Look


def prepare(script: str, scratch: Path, models: Path) -> tuple[dict[str, object], dict[str, str]]:
    """Save the tiny models, and return the script's flags with their defaults, and the libraries' versions."""
    defaults = defaults_of(script, scratch, ["--model_path"])
    models.mkdir()
    save_vae_and_loss(models / "vae", models / "lpips.pth")
    return defaults, {name: str(import_module(name).__version__) for name in ("diffusers", "torch")}


def watch(script: str, flags: Sequence[object], scratch: Path, logs: Path, ambient: int, on_device: bool) -> VaeLog:
    if "fp16" in flags and torch.__version__ < "2.3" and not is_gpu_real():
        raise Unmeasurable("this torch has no float16 on a CPU; use --gpu")
    alarms, recorder, observer = Alarms(logs), Recorder(), _Observer()
    observer.log.step_gradients = gradients_at_steps()
    if on_device or is_gpu_real():
        do_without_cuda()
    else:
        send_cuda_to_cpu()
    multiply_in_float32()
    run_ddp_here()
    scale_losses_briskly()
    narrow_the_perceptual_network()
    for seed in (random.seed, numpy.random.seed, torch.manual_seed):
        seed(int(os.environ["RANK"]) + 100 * ambient)
    with confined(scratch), redirect_stdout(io.StringIO()) as printed:
        run_script(script, flags)
    log = observer.log
    log.alarms, log.summary, log.output = alarms.raised(), recorder.summary(), printed.getvalue()
    if os.environ["RANK"] == "0":
        observer.read_output(recorder.output_folder)
    return log


class _Observer:
    """It sees the VAE's own class and torch's optimizers, so the script around them may be edited freely."""

    def __init__(self) -> None:
        self.log = VaeLog()
        self._vae: Any = None
        after(ArgumentParser, "parse_known_args", self._parsed)
        after(import_module("video_vae").CausalVideoVAE, "forward", self._ran)
        register_optimizer_step_post_hook(self._stepped)

    def _parsed(self, result: Any, *_: Any) -> None:
        if "model_path" in result[0]:
            self.log.options = vars(copy(result[0]))

    @aside()
    def _ran(self, result: Any, vae: Any, pixels: Tensor, *_: Any) -> None:
        if self._vae is None:
            self._vae = vae
            start = self._first_weights()
            self.log.changed_at_start = [
                name for name, own in _digests(vae.state_dict()).items() if start[name] != own
            ]
        greys = pixels.detach().float().cpu()
        greys = 255 * (greys if self.log.options.get("not_add_normalize") else (greys + 1) / 2)
        band = greys.shape[-2] // 8
        rows = [Look(float(row[..., :band, :].mean()), float(row[..., -band:, :].mean())) for row in greys]
        self.log.batches.append(Batch(rows, pixels.shape[2], result[1].shape[2]))

    def _first_weights(self) -> dict[str, str]:
        """Return what the flags say that the run starts from."""
        if self.log.options.get("pretrained_vae_weight"):
            return _vae_among(_digests(_weights_in(self.log.options["pretrained_vae_weight"])))
        return _digests(load_file(Path(self.log.options["model_path"], "diffusion_pytorch_model.safetensors")))

    @aside()
    def _stepped(self, optimizer: Any, *_: Any) -> None:
        if self._vae is None:
            raise Unmeasurable("the script makes a step without calling the VAE's forward")
        weights: list[Tensor] = []
        for group in optimizer.param_groups:
            weights += group["params"]
        norm = sum(float(each.grad.float().square().sum()) for each in weights if each.grad is not None) ** 0.5
        owner = VAE if any(weights[0] is each for each in self._vae.parameters()) else DISCRIMINATOR
        first = optimizer.param_groups[0]
        step, betas = len(self.log.batches) - 1, tuple(first.get("betas", ()))
        self.log.updates.append(Update(owner, step, float(first["lr"]), betas, norm, digest(*weights)))

    @aside()
    def read_output(self, folder: Path) -> None:
        """The newest checkpoint counts, which a later stage keeps in a subfolder."""
        checkpoints = sorted(folder.rglob("checkpoint.pth"), key=lambda file: file.stat().st_mtime_ns)
        if checkpoints:
            self.log.saved = _digests(_weights_in(checkpoints[-1]))
        if self._vae is not None and _vae_among(self.log.saved) != _digests(self._vae.state_dict()):
            self.log.lost = "no checkpoint.pth in --output_dir holds the trained weights"


def _weights_in(checkpoint: Path) -> Any:
    return torch.load(checkpoint, map_location="cpu", weights_only=False)["model"]  # which this audit's runs wrote


def _digests(weights: dict[str, Tensor]) -> dict[str, str]:
    return {name: digest(each) for name, each in weights.items()}


def _vae_among(digests: dict[str, str]) -> dict[str, str]:
    return {name[len("vae.") :]: each for name, each in digests.items() if name.startswith("vae.")}
