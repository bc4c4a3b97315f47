"""Holds a run on one image against the pipeline that loads its output.

The pipeline is made to draw one step for the same prompt, and its denoiser's inputs are compared with those of training.
So the pipeline itself tells the model's conventions, and this module needs to know none of them.
"""

from __future__ import annotations

import inspect
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

import torch
from diffusers import AutoencoderKL
from diffusers.schedulers.scheduling_utils import SchedulerOutput
from PIL import Image
from torch import Tensor
from torch.utils._pytree import tree_map

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer import distilling
from diffmend_plugins.tracer.capture import (
    Call,
    Capture,
    TrainingStep,
    is_close,
    noisy_and_asked,
    pixels_of,
    split,
    with_clean,
)
from diffmend_plugins.tracer.crops import wrong_crop
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.model import Model
from diffmend_plugins.tracer.motion import wrong_motion
from diffmend_plugins.tracer.output import pipeline_of
from diffmend_plugins.tracer.run_log import Comparison, Run


class _Decoding(BaseException):
    pass


class _Drawn(NamedTuple):
    calls: list[Call]
    sign: float  # by which the denoiser's output reaches the scheduler
    decoded: Tensor  # what the VAE is to decode


def compared(
    capture: Capture, options: Mapping[str, Any], data: TracerData, run: Run, base: Path, output: Path
) -> Comparison:
    steps = capture.steps
    if len(steps) < 2 or not all(step.wanted.isfinite().any() for step in steps):
        return Comparison(gap="the denoiser met no squared error in two steps")
    if run.compares == "crops":
        return Comparison(crop=wrong_crop(steps, data, options))
    if run.compares == "motion":
        return Comparison(motion=wrong_motion(steps, data, options.get("fps", capture.model.frame_rate)))
    steps = list(map(_unmasked, steps))
    arguments = _arguments(capture, options, data)
    try:
        pipeline = _pipeline(capture.model, options, base, output)
        arguments.update(capture.model.fit_pipeline(pipeline, base, _first_picture(data)))
        draw = _drawer(capture, pipeline, arguments)
        first = draw(None)
        clean = [_clean_latent(step, first, pipeline.scheduler) for step in steps]
        decoded = draw(with_clean(clean[-1], steps[-1]) if data.frames else clean[-1]).decoded
    except Exception as error:
        return Comparison(gap=f"its pipeline did not draw ({type(error).__name__}: {str(error).splitlines()[0]})")
    parts = list(_differing(steps[-1], first.calls))
    length = inspect.signature(capture.draws[type(pipeline)]).parameters.get("max_sequence_length")
    if length and capture.default_length not in (None, length.default):
        parts.append("the default of --max_sequence_length")
    for step in steps:
        if step.later_calls and (fault := distilling.wrong_step(step, pipeline.scheduler, options)):
            return Comparison(_told(parts), target=fault)
    if not all(is_close(each, clean[0]) for each in clean):
        kind = pipeline.scheduler.config.get("prediction_type", "the flow")
        return Comparison(_told(parts), target=f"the loss does not ask for {kind}, which its pipeline assumes")
    pixels = _pixels(data).reshape(steps[-1].pictures[0].shape)
    with torch.no_grad():
        encoded = pipeline.vae.encode(pixels.contiguous())[0]
    latents = [encoded] if isinstance(encoded, Tensor) else [encoded.sample(), encoded.mode()]
    if not any(is_close(decoded.flatten(), each.flatten()) for each in latents):
        parts.append("the image's latent")
    return Comparison(_told(parts))


def _unmasked(step: TrainingStep) -> TrainingStep:
    """Where the loss does not look, take it to ask for the noise."""
    if not step.call.inputs.has_masked_border:
        return step
    return step._replace(wanted=step.wanted.where(step.wanted.isfinite(), step.noise[0].cpu()))


def _arguments(capture: Capture, options: Mapping[str, Any], data: TracerData) -> dict[str, Any]:
    """Return what a user gives the pipeline, to get what was trained."""
    ((name, caption),) = data.expected.items()
    prompt = capture.texts[-1] if "placeholder_token" in options else caption  # which stands in a sentence
    if "id_token" in options:
        prompt = f"{options['id_token'].strip()} {prompt}"
    arguments = {"prompt": prompt, "height": data.size, "width": data.size, "original_size": data.original_size}
    arguments.update({name: options[name] for name in ("max_sequence_length", "system_prompt") if name in options})
    if "complex_human_instruction" in options:
        arguments["complex_human_instruction"] = options["complex_human_instruction"].splitlines()
    if data.sources:
        arguments[capture.model.source_argument] = Image.open(data.source_path(name))
    if data.frames:
        arguments.update(num_frames=data.frames, image=_first_picture(data))
    return arguments


def _first_picture(data: TracerData) -> Any:
    (name,) = data.expected
    return data.frames_of(name)[0] if data.frames else Image.open(data.path(name))


def _pixels(data: TracerData) -> Tensor:
    (name,) = data.expected
    if data.frames:
        return torch.stack(list(map(pixels_of, data.frames_of(name))), dim=1)
    return pixels_of(Image.open(data.path(name)))


def _told(parts: Sequence[str]) -> str:
    return f"training and its pipeline disagree on {', '.join(parts)}" if parts else ""


def _pipeline(model: Model, options: Mapping[str, Any], base: Path, output: Path) -> Any:
    """An output that is no whole pipeline has no place for another VAE, so its user names that again."""
    pipeline = pipeline_of(output, model, base)
    if not (output / "model_index.json").exists():
        if "pretrained_vae_model_name_or_path" in options:
            pipeline.vae = AutoencoderKL.from_pretrained(options["pretrained_vae_model_name_or_path"])
        if (output / "scheduler").is_dir():
            pipeline.scheduler = pipeline.scheduler.from_pretrained(output / "scheduler")
    return pipeline


def _drawer(capture: Capture, pipeline: Any, arguments: Mapping[str, Any]) -> Any:
    """Return a function that makes one step which ends at a given latent. The denoiser's output becomes ones."""
    call = capture.draws[type(pipeline)]
    taken = inspect.signature(call).parameters
    area = arguments["height"] * arguments["width"]
    exact = {"max_area": area, "use_resolution_binning": False, "_auto_resize": False, "guidance_schedule": [1.0]}
    given = {name: value for name, value in {**exact, "num_inference_steps": 1, **arguments}.items() if name in taken}
    state: dict[str, Any] = {}

    def predict(real: Any, *args: Any, **kwargs: Any) -> Any:
        return tree_map(lambda each: torch.ones_like(each) if torch.is_tensor(each) else each, real(*args, **kwargs))

    def end_step(_: Any, prediction: Tensor, timestep: Any, sample: Tensor, **__: Any) -> Any:
        state["sign"] = float(prediction.mean().sign())
        return SchedulerOutput(sample if state["end"] is None else state["end"].reshape(sample.shape))

    def decode(_: Any, latents: Tensor, **__: Any) -> None:
        raise _Decoding(latents)

    def draw(end: Tensor | None) -> _Drawn:
        capture.calls, state["end"] = [], end
        try:
            with torch.no_grad():
                call(pipeline, **given)
        except _Decoding as stop:
            return _Drawn(capture.calls, state["sign"], stop.args[0])
        raise RuntimeError("it decodes nothing")

    around(capture.model.denoiser, "forward", predict)
    around(pipeline.scheduler, "step", end_step)
    around(pipeline.vae, "decode", decode)
    return draw


def _clean_latent(step: TrainingStep, drawn: _Drawn, scheduler: Any) -> Tensor:
    """Return what the scheduler makes of the output that the loss asks for. If the two agree, no noise is left in it."""
    if step.later_calls:
        return distilling.clean_latent(step, scheduler).float()
    noisy, asked = noisy_and_asked(step)
    level, first = (each.inputs.first_noise_level for each in (step.call, drawn.calls[0]))
    if not hasattr(scheduler, "alphas_cumprod") or scheduler.config.prediction_type == "flow_prediction":
        return noisy - (level if first > 0.5 else 1 - level) * drawn.sign * asked  # a pipeline starts from noise
    share = float(scheduler.alphas_cumprod[round(level)])
    signal, noise = share**0.5, (1 - share) ** 0.5
    kinds: dict[str, Tensor] = {
        "epsilon": (noisy - noise * asked) / signal,
        "v_prediction": signal * noisy - noise * asked,
    }
    return kinds.get(scheduler.config.prediction_type, asked)


def _conditioning(call: Call, step: TrainingStep) -> dict[tuple[str, int], Sequence[Tensor]]:
    """Return the rows of each part, by its name and its number. Padding under a mask does not count."""
    inputs = call.inputs
    parts: dict[tuple[str, int], Sequence[Tensor]] = {}
    for number, rows in enumerate(inputs.texts):
        if number == 0 and inputs.mask is not None:
            rows = [row[mask.bool()] for row, mask in zip(rows, inputs.mask)]
        name = "the pooled embedding of the caption" if rows[0].ndim == 1 else "the embedding of the caption"
        parts[name, number] = rows
    for name, whole in inputs.others.items():
        parts[name, 0] = [whole]
    if inputs.sizes is not None:
        parts["size and crop", 0] = inputs.sizes.reshape(len(inputs.latents), -1)
    if call.guided:
        parts["the control image", 0] = call.guided.latents
        for rows in call.guided.texts:
            name = "the pooled embedding" if rows.ndim == 2 else "the embedding"
            parts[f"{name} for the control model", 0] = rows
    else:
        parts["the source image", 0] = [split(row, step)[1] for row in inputs.latents]
    return parts


def _differing(step: TrainingStep, calls: Sequence[Call]) -> Iterator[str]:
    """With guidance, a pipeline gives several rows or makes several calls. One of them must be the trained one."""
    shape = step.call.inputs.latents[0].shape
    drawn = [_conditioning(call, step) for call in calls if call.inputs.latents[0].shape == shape]
    if not drawn:
        yield "the shape of the latents"
        return
    for key, trained in _conditioning(step.call, step).items():
        candidates: list[Tensor] = []
        for parts in drawn:
            candidates.extend(parts.get(key, ()))
        if not any(is_close(trained[0], row) for row in candidates):
            yield key[0]
