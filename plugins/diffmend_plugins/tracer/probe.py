"""Reads every row of every training step, where it enters the denoiser: its image, its caption and its weight in the loss.

`signals.py` makes the latents and embeddings readable. This changes classes for good: use it in a forked process.
"""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import torch
from diffusers import DDPMScheduler

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer import weights
from diffmend_plugins.tracer.data import TracerData, is_class
from diffmend_plugins.tracer.model import Guide, Inputs, Model, arguments_of
from diffmend_plugins.tracer.rows import NO_TEXT, Row, Trace
from diffmend_plugins.tracer.signals import CaptionTracer, grey_of, trace_images
from diffmend_plugins.tracer.start import changes_at_start


class Probe:
    def __init__(self, model: Model, folder: Path, data: TracerData) -> None:
        self._named = arguments_of(model.denoiser)
        self.trace = Trace(dict.fromkeys(model.undecided), [], changes_at_start(model, folder))
        self.trace.options["has_squared_error"] = model.has_squared_error
        self._model, self._folder, self._data = model, folder, data
        self._calls: list[tuple[Inputs, Any]] = []  # since the last backward pass, each with its prediction
        self._guided: Inputs | None = None  # what the guide was given last
        self._texts = CaptionTracer(folder, dict.fromkeys(data.expected.values()), model.text_methods)
        trace_images(model.vae)
        around(ArgumentParser, "parse_known_args", self._parse)
        around(model.denoiser, "forward", self._forward)
        around(torch.Tensor, "backward", self._backward)
        if model.guide:
            self._watch_guide(model.guide)

    def _watch_guide(self, guide: Guide) -> None:
        def forward(real: Any, *args: Any, **kwargs: Any) -> Any:
            output = real(*args, **kwargs)
            self._guided = guide.read(named(*args, **kwargs))
            return output

        named = arguments_of(guide.kind)
        around(guide.kind, "forward", forward)

    def _parse(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        options, rest = real(*args, **kwargs)
        if "train_batch_size" in options:
            self.trace.options.update(
                (name, value) for name, value in vars(options).items() if type(value) in (bool, int, float, str)
            )
        return options, rest

    def _forward(self, real: Any, *args: Any, **kwargs: Any) -> Any:
        output = real(*args, **kwargs)  # first, so that a crash is the script's own
        if torch.is_grad_enabled():
            inputs = self._model.read(self._named(*args, **kwargs))
            texts = [*inputs.texts, *(self._guided.texts if self._guided else ())]
            self._calls.append((inputs._replace(texts=texts), output[0]))
        return output

    def _backward(self, real: Any, loss: torch.Tensor, *args: Any, **kwargs: Any) -> None:
        rows = []
        for inputs, prediction in self._calls:
            is_split = isinstance(prediction, list)
            found: list[float | None] = [None] * len(inputs.latents)
            if self._model.has_squared_error:
                found = weights.measured(loss, prediction if is_split else [prediction], is_split)
            rows += [self._row(inputs, number, weight) for number, weight in enumerate(found)]
        if rows:  # under a TorchFunctionMode, `backward` calls itself
            self.trace.steps.append(rows)
        self._calls.clear()
        real(loss, *args, **kwargs)

    def _row(self, inputs: Inputs, number: int, weight: float | None) -> Row:
        latent, source = inputs.latents[number], self._guided.latents[number] if self._guided else None
        if self._data.sources and not self._model.guide:
            latent, source = latent.chunk(2, self._model.source_axis)
        grey = grey_of(latent)
        image = None if grey is None else self._data.image_of(grey / 127.5 - 1)
        noise_level = float(inputs.noise_levels.expand(len(inputs.latents))[number])
        if weight and inputs.noised_parts is not None:
            weight /= float(inputs.noised_parts[number])
        if weight and inputs.has_masked_border and not is_class(image):
            weight /= len(latent)
        return Row(
            image,
            self._caption(inputs, number),
            None if source is None else self._source_grey(source),
            weight,
            noise_level,
            self._snr(noise_level) if {"snr_gamma", "num_ddim_timesteps"} & set(self.trace.options) else None,
            any(text[0].requires_grad for text in inputs.texts),
            source is not None and not source.any(),
        )

    def _source_grey(self, source: torch.Tensor) -> float | None:
        is_pixels = self._model.guide and self._model.guide.takes_pixels
        return 255 * float(source.float().mean()) if is_pixels else grey_of(source)

    def _snr(self, timestep: float) -> float:
        scheduler = DDPMScheduler.from_pretrained(self._folder / "scheduler")
        self.trace.options.setdefault("prediction_type", scheduler.config.prediction_type)
        signal = float(scheduler.alphas_cumprod[round(timestep)])
        return signal / (1 - signal)

    def _caption(self, inputs: Inputs, number: int) -> str | None:
        def own(rows: Any) -> Any:
            """Fewer rows than images are broadcast or reshaped, so the image may meet any of them."""
            return rows[number : number + 1] if len(rows) == len(inputs.latents) else rows

        found: set[str] = set()
        for embedding in inputs.texts:
            for row in own(embedding):
                texts = self._texts.texts_in(row)
                if texts is None:
                    return None
                found |= texts
        caption = " | ".join(sorted(found)) or NO_TEXT
        if inputs.mask is not None:
            is_real_token = own(inputs.texts[0]).flatten(2)[..., 0] > 0  # padding reads as negative
            if (is_real_token != own(inputs.mask).bool()).any():
                return f"{caption}, under another caption's mask"
        return caption
