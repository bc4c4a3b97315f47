"""Notes what a model is given and what the loss asks of it, in a run on one image at a time.

A latent's sample becomes its mean plus one deviation, so that two encodings of a picture agree and a sample still differs
from the mode. Nothing else is replaced. It changes classes for good: use it in a forked process.
"""

from __future__ import annotations

import math
from argparse import ArgumentParser
from typing import Any, NamedTuple

import torch
from diffusers import DiffusionPipeline
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tracer.model import Inputs, Model, arguments_of
from diffmend_plugins.tracer.weights import measured, wanted


class Call(NamedTuple):
    inputs: Inputs
    guided: Inputs | None
    output: Any
    has_gradient: bool


class TrainingStep(NamedTuple):
    """One training step."""

    call: Call
    wanted: Tensor  # by the loss, for the first row
    # What the VAE or a guide was given for this step or, where latents are cached, before the first step.
    pictures: list[Tensor]
    weight: float  # of the first row; 0 where the loss is no squared error of it
    later_calls: list[Call]  # without a gradient, as of a teacher
    noise: Any  # that was drawn last


class Capture:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.calls: list[Call] = []  # since the last backward pass
        self.steps: list[TrainingStep] = []
        self.texts: list[str] = []  # that were tokenized
        self.draws: dict[type, Any] = {}  # each kind of pipeline's own `__call__`, before anything wraps it
        self.default_length: int | None = None  # of the script's --max_sequence_length
        self._pictures: list[Tensor] = []
        self._guided: Inputs | None = None
        self._noise: Any = None
        self._loss_scale = 1.0  # a gradient scaler halves it after a step that overflows
        self._named = arguments_of(model.denoiser)
        model.before_comparing()
        after(ArgumentParser, "parse_known_args", self._parsed)
        around(model.denoiser, "forward", self._forward)
        around(model.vae, "encode", self._encode)
        around(Tensor, "backward", self._backward)
        scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)
        after(scaler, "scale", lambda _, own, *__: setattr(self, "_loss_scale", own.get_scale()))
        after(torch, "randn_like", lambda noise, *_: setattr(self, "_noise", noise))
        after(PreTrainedTokenizerBase, "__call__", lambda _, __, *texts: self.texts.extend(map(str, texts[:1])))
        after(
            DiffusionPipeline, "register_modules", lambda _, own: self.draws.setdefault(type(own), type(own).__call__)
        )
        if model.guide:
            self._guide, self._guide_named = model.guide, arguments_of(model.guide.kind)
            around(model.guide.kind, "forward", self._steer)

    def _parsed(self, _: object, parser: ArgumentParser, *__: Any) -> None:
        self.default_length = self.default_length or parser.get_default("max_sequence_length")

    def _steer(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        output = real(*args, **kwargs)
        self._guided = self._guide.read(self._guide_named(*args, **kwargs))
        return output

    def _forward(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        output = real(*args, **kwargs)
        inputs = self.model.read(self._named(*args, **kwargs))
        self.calls.append(Call(inputs, self._guided, output[0], torch.is_grad_enabled()))
        return output

    def _encode(self, real: Any, vae: Any, pixels: Tensor, *args: Any, **kwargs: Any) -> Any:
        result = real(vae, pixels, *args, **kwargs)
        self._pictures.append(pixels.detach().cpu())
        if not isinstance(result[0], Tensor):
            type(result[0]).sample = lambda spread, generator=None: spread.mean + spread.std
        return result

    def _backward(self, real: Any, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if self.calls:  # under a TorchFunctionMode, `backward` calls itself
            last = max(number for number, call in enumerate(self.calls) if call.has_gradient)
            call, *later = self.calls[last:]
            pictures = self._pictures or self.steps[-1].pictures
            if call.guided and self._guide.takes_pixels:
                pictures = [*pictures, 2 * call.guided.latents.cpu() - 1]
            first_row, weight = _asked(loss, call) if self.model.has_squared_error else (torch.zeros(1), 0.0)
            self.steps.append(TrainingStep(call, first_row, pictures, weight / self._loss_scale, later, self._noise))
            self.calls, self._pictures = [], []
        real(loss, *args, **kwargs)


def _asked(loss: Tensor, call: Call) -> tuple[Tensor, float]:
    """Return the output that the loss asks for the first row, without a predicted variance, and that row's weight."""
    is_split = isinstance(call.output, list)
    asked = wanted(loss, call.output[0] if is_split else call.output)
    weight = measured(loss, call.output if is_split else [call.output], is_split)[0]
    first_row = (asked if is_split else asked[0]).cpu()[: len(call.inputs.latents[0])]
    return first_row, weight or (0.0 if loss.isfinite() else math.nan)


def noisy_and_asked(step: TrainingStep) -> tuple[Tensor, Tensor]:
    """Return the first row's noisy latent, and the output that the loss asks for it."""
    return split(step.call.inputs.latents[0], step)[0], step.wanted[step.wanted.isfinite()]


def split(latents: Tensor, step: TrainingStep) -> tuple[Tensor, Tensor]:
    """Return a row's noisy latent, and all that goes in beside it."""
    is_noisy = _noisy_part(latents, step)
    return latents.detach().cpu()[is_noisy], latents.detach().cpu()[~is_noisy]


def with_clean(clean: Tensor, step: TrainingStep) -> Tensor:
    """Return the first row's input with this latent in place of the noisy one."""
    latents: Tensor = step.call.inputs.latents[0].detach().cpu().float()
    return latents.masked_scatter(_noisy_part(latents, step), clean.float())


def _noisy_part(latents: Tensor, step: TrainingStep) -> Tensor:
    is_noisy = torch.zeros(latents.shape, dtype=torch.bool)
    is_noisy[tuple(map(slice, step.wanted.shape))] = step.wanted.isfinite()
    return is_noisy


def pixels_of(image: Any) -> Tensor:
    """From -1 to 1, with the channels first."""
    values = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8)
    return values.view(image.height, image.width, 3).permute(2, 0, 1) / 127.5 - 1


def is_close(one: Tensor, other: Tensor, tolerance: float = 0.02) -> bool:
    """Some scripts keep their text encoder in bfloat16."""
    one, other = one.detach().cpu().float(), other.detach().cpu().float()
    return one.shape == other.shape and bool((one - other).norm() <= tolerance * other.norm())
