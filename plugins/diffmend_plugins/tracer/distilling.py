"""Holds a step of consistency distillation against algorithm 1 of arXiv:2310.04378, in float64.

After the student's call come three without a gradient: the teacher with the caption, the teacher without, and the target
model, on the latent that one guided step of the teacher leads to.
"""

from __future__ import annotations

from typing import Any, Mapping

from torch import Tensor

from diffmend_plugins.tracer.capture import Call, TrainingStep, is_close

_DATA_DEVIATION = 0.5


def clean_latent(step: TrainingStep, scheduler: Any) -> Tensor:
    """Return the latent to which the step's noise was added."""
    signal, noise = _shares(step.call, scheduler)
    clean: Tensor = (_latent(step.call) - noise * step.noise[0].cpu()) / signal
    return clean.flatten()


def wrong_step(step: TrainingStep, scheduler: Any, options: Mapping[str, Any]) -> str:
    """The run has one guidance scale, as --w_min is --w_max."""
    if len(step.later_calls) != 3:
        return f"{len(step.later_calls)} calls follow the student's, and not the teacher's two and the target's"
    student, (guided, unguided, target) = step.call, step.later_calls
    if not all(is_close(each.inputs.texts[0], student.inputs.texts[0]) for each in (guided, target)):
        return "the teacher or the target model gets another caption than the student"
    stride = scheduler.config.num_train_timesteps // options["num_ddim_timesteps"]
    if target.inputs.first_noise_level != max(student.inputs.first_noise_level - stride, 0):
        return "the target model is not told the timestep that comes next"

    with_text, without = (each.output[0].cpu().double() for each in (guided, unguided))
    clean, noise = _parts(student, with_text + options["w_min"] * (with_text - without), scheduler)
    signal_share, noise_share = _shares(target, scheduler)
    # Guidance is a small part of one step, so in float32 this must hold closely.
    tolerance = 0.02 if "16" in options.get("mixed_precision", "") else 2e-4
    if not is_close(_latent(target), signal_share * clean + noise_share * noise, tolerance):
        return "the target model's latent is not one guided step of the teacher"

    scaling = options.get("timestep_scaling_factor", 10)
    asked = _end_of(student, step.wanted, scheduler, scaling)
    is_right = is_close(asked, _end_of(target, target.output[0], scheduler, scaling))
    return "" if is_right else "the loss does not ask the student to end where the target model does"


def _latent(call: Call) -> Tensor:
    latent: Tensor = call.inputs.latents[0].detach().cpu().double()
    return latent


def _shares(call: Call, scheduler: Any) -> tuple[float, float]:
    """Of the latent and of the noise, at the call's timestep."""
    kept = float(scheduler.alphas_cumprod[round(call.inputs.first_noise_level)])
    return kept**0.5, (1 - kept) ** 0.5


def _parts(call: Call, output: Tensor, scheduler: Any) -> tuple[Tensor, Tensor]:
    """Return the clean latent and the noise that this output stands for."""
    (signal, noise), noisy, output = _shares(call, scheduler), _latent(call), output.cpu().double()
    if scheduler.config.prediction_type == "v_prediction":
        return signal * noisy - noise * output, signal * output + noise * noisy
    return (noisy - noise * output) / signal, output


def _end_of(call: Call, output: Tensor, scheduler: Any, scaling: float) -> Tensor:
    """The consistency function, which returns its own input at timestep 0."""
    time = scaling * call.inputs.first_noise_level
    spread = time**2 + _DATA_DEVIATION**2
    end: Tensor = _DATA_DEVIATION**2 / spread * _latent(call) + time / spread**0.5 * _parts(call, output, scheduler)[0]
    return end
