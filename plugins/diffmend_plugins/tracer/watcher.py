"""Follows a whole job: each step of the optimizer, each validation picture, and the tokens that are added.

It changes no value, but it changes classes for good: use it in a forked process.
"""

from __future__ import annotations

import warnings
from argparse import ArgumentParser
from itertools import chain
from pathlib import Path
from typing import Any, Iterable, cast

import numpy
import torch
from accelerate import Accelerator
from diffusers import DiffusionPipeline
from torch import Tensor, nn
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook
from transformers import PreTrainedModel

from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.model import Model, arguments_of
from diffmend_plugins.tracer.recorder import digest, own_part
from diffmend_plugins.tracer.run_log import OptimizerStep, Picture, RunLog
from diffmend_plugins.tracer.start import changes_at_start

_PLAIN = (bool, int, float, str, list)


def rounded(tensors: Iterable[Tensor]) -> list[str]:
    """Return digests that a cast to float16 leaves as they are."""
    return [digest(tensor.half()) for tensor in tensors]


def weights_in(pipeline: Any) -> set[str]:
    """Return the rounded digests of all weights of a pipeline."""
    digests: set[str] = set()
    for part in pipeline.components.values():
        if isinstance(part, nn.Module):
            digests.update(rounded(part.parameters()))
    return digests


def _weights_of(optimizer: Any) -> list[Tensor]:
    weights = []
    for group in optimizer.param_groups:
        weights += group["params"]
    return weights


def _start_of(group: Any) -> str:
    """Return a digest of its weights, or nothing where they are all frozen, as beside a LoRA."""
    is_frozen = all(weight.grad is None and not weight.requires_grad for weight in group["params"])
    return "" if is_frozen else digest(*group["params"])


class Watcher:
    def __init__(self, model: Model, folder: Path) -> None:
        self._model, self._named = model, arguments_of(model.denoiser)
        self.log = RunLog(changed_at_start=changes_at_start(model, folder))
        self.denoiser: tuple[nn.Module, tuple[Any, ...], dict[str, Any]] | None = None  # its last call in training
        self._weights: list[Tensor] = []
        self._held: dict[int, list[Tensor]] = {}  # by each optimizer
        self._frozen: set[int] = set()  # those that the optimizer holds, although they take no gradient from the start
        self._prepared: list[Tensor] = []  # DeepSpeed steps flat copies of the weights that it was given
        self._grown: list[tuple[Any, int]] = []  # each text encoder that got new tokens, with their number
        self._looked_up: list[Tensor] = []  # since the last step or picture
        self._pipelines: set[type] = set()
        self._is_drawing = False
        self._norm = 0.0
        self._batches = 0  # since the last step
        after(ArgumentParser, "parse_known_args", self._parsed)
        around(model.denoiser, "forward", self._forward)
        around(PreTrainedModel, "resize_token_embeddings", self._resize)
        after(nn.Embedding, "forward", lambda vectors, *_: self._looked_up.append(vectors.detach()))
        after(DiffusionPipeline, "register_modules", self._watch_pipeline)
        after(warnings, "warn", self._warned)
        after(Accelerator, "print", lambda result, _, *words: self._warned(result, *words))
        around(Accelerator, "backward", self._backward)
        around(Accelerator, "prepare", self._prepare)
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)

    @property
    def tokens(self) -> list[Tensor]:
        """The vectors of the new tokens."""
        rows: list[Tensor] = []
        for encoder, count in self._grown:
            table = encoder.get_input_embeddings().weight
            if self.is_trained(table):
                rows.extend(table.detach()[-count:])
        return rows

    @property
    def weights(self) -> list[Tensor]:
        """All that is trained, but the tables that hold new tokens."""
        tables = {id(encoder.get_input_embeddings().weight) for encoder, _ in self._grown}
        return [weight for weight in self._weights if id(weight) not in tables | self._frozen]

    def is_trained(self, weight: Tensor) -> bool:
        return any(weight is each for each in self._weights)

    def _parsed(self, result: Any, *_: Any) -> None:
        if "learning_rate" in result[0]:
            plain = {name: value for name, value in vars(result[0]).items() if type(value) in _PLAIN}
            self.log.options.update(plain)

    def _warned(self, _: None, *words: Any) -> None:
        if words:
            self.log.output += f"{words[0]}\n"

    def _prepare(self, real: Any, accelerator: Any, *parts: Any, **kwargs: Any) -> Any:
        for part in parts:
            if isinstance(part, torch.optim.Optimizer) and accelerator.distributed_type == "DEEPSPEED":
                self._prepared = [weight for weight in _weights_of(part) if weight.requires_grad]
        return real(accelerator, *parts, **kwargs)

    def _backward(self, real: Any, *args: Any, **kwargs: Any) -> None:
        self._batches += 1
        real(*args, **kwargs)

    def _forward(self, real: Any, denoiser: Any, *args: Any, **kwargs: Any) -> Any:
        output = real(denoiser, *args, **kwargs)
        if torch.is_grad_enabled():
            self.denoiser = denoiser, args, kwargs
            sizes = self._model.read(self._named(denoiser, *args, **kwargs)).sizes
            if sizes is not None:
                self.log.sizes.append(sizes.cpu().tolist())
        return output

    def _resize(self, real: Any, encoder: Any, *args: Any, **kwargs: Any) -> Any:
        before = len(encoder.get_input_embeddings().weight)
        table = real(encoder, *args, **kwargs)
        if len(table.weight) > before:
            self._grown.append((encoder, len(table.weight) - before))
        return table

    @aside()
    def _before_step(self, optimizer: Any, *_: Any) -> None:
        self._held[id(optimizer)] = _weights_of(optimizer)
        self._weights = self._prepared or list(chain.from_iterable(self._held.values()))
        self.log.start = self.log.start or list(map(_start_of, optimizer.param_groups))
        if not self.log.steps:
            self._frozen = {id(weight) for weight in self._weights if not weight.requires_grad}
        if self.denoiser and not self.log.steps:
            named, trained = self.denoiser[0].named_parameters(), set(map(id, self._weights))
            self.log.gradients = {name: id(each) in trained for name, each in named if each.grad is not None}
        gradients = [weight.grad for weight in _weights_of(optimizer) if weight.grad is not None]
        self._norm = sum(float(own_part(gradient).float().square().sum()) for gradient in gradients) ** 0.5

    @aside()
    def _after_step(self, optimizer: Any, *_: Any) -> None:
        groups, dtypes = optimizer.param_groups, {str(weight.dtype) for weight in _weights_of(optimizer)}
        weights = [digest(*group["params"]) for group in groups]
        if any(hasattr(weight, "full_tensor") for weight in self._weights):
            # Only the main rank reads the output, and it cannot run or gather a sharded model alone.
            self._weights, self.denoiser = [cast(Any, weight).full_tensor() for weight in self._weights], None
        rates = [group["lr"] for group in groups]
        if not (self._batches or self._norm or any(rates)):
            return  # torch makes such a step to lay out the state that a sharded optimizer is about to load
        self.log.steps.append(OptimizerStep(rates, self._norm, dtypes, weights, self._batches))
        self._batches = 0
        self._looked_up.clear()

    def _watch_pipeline(self, _: object, pipeline: Any) -> None:
        if type(pipeline) not in self._pipelines:
            self._pipelines.add(type(pipeline))
            around(type(pipeline), "__call__", self._draw)

    def _draw(self, real: Any, pipeline: Any, *args: Any, **kwargs: Any) -> Any:
        """A pipeline that another one calls makes no picture of its own."""
        is_inner, self._is_drawing = self._is_drawing, True
        result = real(pipeline, *args, **kwargs)
        if not is_inner:
            self._is_drawing = False
            self._drawn(result, pipeline)
        return result

    def _drawn(self, result: Any, pipeline: Any) -> None:
        held = weights_in(pipeline)
        stale = [each for each in self.weights if held.isdisjoint(rounded([each, each.bfloat16()]))]
        widths = set(map(len, self.tokens))  # T5 also looks up a narrow vector for each pair of positions
        looked_up: set[str] = set()
        for vectors in self._looked_up:
            if vectors.shape[-1] in widths:
                looked_up.update(rounded(vectors.flatten(0, -2)))
        lacks_tokens = any(looked_up.isdisjoint(rounded([each, each.bfloat16()])) for each in self.tokens)
        first = result[0][0]  # a picture, or the frames of a video
        pixels = digest(first if torch.is_tensor(first) else torch.from_numpy(numpy.array(first)))
        assumed = pipeline.scheduler.config.get("prediction_type", "")
        self.log.pictures.append(Picture(len(self.log.steps), pixels, len(stale), lacks_tokens, assumed))
        self._looked_up.clear()
