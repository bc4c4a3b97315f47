"""Sums up any training run, without knowing its script, and changes no value.

It changes classes for good: use it in a forked process.
"""

from __future__ import annotations

import hashlib
import os
from argparse import ArgumentParser, Namespace
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from diffusers import DiffusionPipeline
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.model import Model, arguments_of
from diffmend_plugins.tracer.owners import MODELS, Owners
from diffmend_plugins.tracer.summary import Summary

_PLAIN = (bool, int, float, str, type(None))


def own_part(tensor: Any) -> Any:
    """Under FSDP 2, each rank holds a part of a tensor."""
    return getattr(tensor, "_local_tensor", tensor)


@aside()
def digest(*tensors: Tensor) -> str:
    found = hashlib.sha1()
    for tensor in tensors:
        found.update(own_part(tensor).detach().cpu().float().numpy().tobytes())
    return found.hexdigest()


class Recorder:
    def __init__(self, model: Model | None = None) -> None:
        """With a `model`, it also sees the pixels that its VAE and its guide get."""
        self._summary = Summary()
        self._owners = Owners()
        self._flags = Namespace()
        self._pipelines: set[type] = set()
        self._is_validating = False
        self._gradients = ""  # a digest, of the step that is being made
        self._reached: set[int] = set()  # the tensors that have had a gradient
        self._starts: dict[tuple[int, int, str], str] = {}  # a digest of each part before its first step
        self._trained: dict[int, str] = {}
        after(ArgumentParser, "parse_known_args", self._parsed)
        after(DiffusionPipeline, "register_modules", self._watch_pipeline)
        for kind in MODELS:
            after(kind, "__call__", lambda _, own, *__: self._ran(own))
        if model:
            self._watch_pixels(model)
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)

    @property
    def output_folder(self) -> Path:
        """A script may save elsewhere than it was told."""
        return Path(self._flags.output_dir)

    def summary(self) -> Summary:
        """Return the summary of the run so far."""
        flags = {name: value for name, value in self._summary.flags.items() if vars(self._flags).get(name) == value}
        if flags.get("mixed_precision", "") is None:  # which leaves it to the launcher
            flags["mixed_precision"] = flags["launcher_precision"] = os.environ.get("ACCELERATE_MIXED_PRECISION", "no")
        flags["uses_deepspeed"] = os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"
        flags["ranks"] = int(os.environ.get("WORLD_SIZE", 1))
        return replace(deepcopy(self._summary), flags=flags, trained=sorted(self._trained.values()))

    def _parsed(self, result: Any, *_: Any) -> None:
        if any(name.endswith("batch_size") for name in vars(result[0])):
            self._flags = result[0]
            self._summary.flags = {name: value for name, value in vars(result[0]).items() if type(value) in _PLAIN}

    def _watch_pipeline(self, _: object, pipeline: Any) -> None:
        def draw(real: Any, *args: Any, **kwargs: Any) -> Any:
            self._is_validating = True
            try:
                return real(*args, **kwargs)
            finally:
                self._is_validating = False

        if type(pipeline) not in self._pipelines:
            self._pipelines.add(type(pipeline))
            around(type(pipeline), "__call__", draw)

    def _watch_pixels(self, model: Model) -> None:
        def encode(real: Any, vae: Any, pixels: Tensor, *args: Any, **kwargs: Any) -> Any:
            result = real(vae, pixels, *args, **kwargs)
            self._ran(vae)
            self._fed(vae, pixels)
            return result

        def steer(real: Any, own: Any, *args: Any, **kwargs: Any) -> Any:
            result = real(own, *args, **kwargs)
            self._fed(own, read(named(own, *args, **kwargs)).latents)
            return result

        around(model.vae, "encode", encode)
        if model.guide and model.guide.takes_pixels:
            read, named = model.guide.read, arguments_of(model.guide.kind)
            around(model.guide.kind, "forward", steer)

    @aside()
    def _ran(self, model: nn.Module) -> None:
        if not self._is_validating:
            for dtype in {weight.dtype for weight in model.parameters()}:
                self._summary.dtypes.add(f"{type(model).__name__} in {str(dtype).rpartition('.')[2]}")

    def _fed(self, model: nn.Module, pixels: Tensor) -> None:
        if not self._is_validating:
            least, most = float(pixels.detach().min()), float(pixels.detach().max())
            low, high = self._summary.pixels.get(type(model).__name__, (least, most))
            self._summary.pixels[type(model).__name__] = min(low, least), max(high, most)

    def _parts(self, optimizer: Any) -> dict[tuple[int, int, str], list[Tensor]]:
        """The weights by group and model. Whether a single tensor moves is luck of rounding, at a low rate."""
        parts: dict[tuple[int, int, str], list[Tensor]] = {}
        for number, group in enumerate(optimizer.param_groups):
            for weight in group["params"]:
                parts.setdefault((id(optimizer), number, self._owners.of(weight)[0]), []).append(weight)
        return parts

    @aside()
    def _before_step(self, optimizer: Any, *_: Any) -> None:
        gradients = []
        for key, weights in self._parts(optimizer).items():
            if key not in self._starts:
                self._starts[key] = digest(*weights)
            for weight in weights:
                if weight.grad is not None:
                    gradients.append(weight.grad)
                    self._reached.add(id(weight))
        self._gradients = digest(*gradients)
        self._summary.rates.append([float(group["lr"]) for group in optimizer.param_groups])

    @aside()
    def _after_step(self, optimizer: Any, *_: Any) -> None:
        digests = [self._gradients]
        for key, weights in self._parts(optimizer).items():
            digests.append(digest(*weights))
            if digests[-1] == self._starts[key]:
                continue
            for weight in weights:
                if id(weight) in self._reached:
                    self._trained[id(weight)] = ": ".join(self._owners.of(weight))
        self._summary.digests.append(" ".join(digests))
