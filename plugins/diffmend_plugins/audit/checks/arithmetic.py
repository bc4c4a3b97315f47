"""Checks a step's noise, target and weight against a reference in float64, at the first, a middle and the last timestep."""

from __future__ import annotations

import math
from itertools import accumulate
from operator import mul
from typing import Any, Iterator, Mapping, NamedTuple

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict
from diffmend_plugins.tracer.run_log import Mixture, RunLog


class _Right(NamedTuple):
    signal: float
    noise: float
    asked_signal: float | None  # None where a teacher gives the target, which `wrong_target` judges
    asked_noise: float | None
    weight: float | None  # None where only `misweighted` judges it


def _kept(config: Mapping[str, Any]) -> list[float]:
    """Return the share of the variance that each timestep keeps. The cosine is equation 17 of arXiv:2102.09672."""
    count, schedule = config["num_train_timesteps"], config["beta_schedule"]
    if schedule == "squaredcos_cap_v2":
        left = [math.cos((step / count + 0.008) / 1.008 * math.pi / 2) ** 2 for step in range(count + 1)]
        return [max(after / before, 0.001) for before, after in zip(left, left[1:])]
    power = 2 if schedule == "scaled_linear" else 1
    first, last = (config[end] ** (1 / power) for end in ("beta_start", "beta_end"))
    return [1 - (first + (last - first) * step / (count - 1)) ** power for step in range(count)]


def _signals(config: Mapping[str, Any]) -> list[float]:
    """Return the latent's share at each timestep. Zero terminal SNR is algorithm 1 of arXiv:2305.08891."""
    signals = [math.sqrt(each) for each in accumulate(_kept(config), mul)]
    if config.get("rescale_betas_zero_snr"):
        return [(each - signals[-1]) * signals[0] / (signals[0] - signals[-1]) for each in signals]
    return signals


def _diffusion(timestep: float, config: Mapping[str, Any], options: Mapping[str, Any]) -> _Right:
    """The weight is Min-SNR, of arXiv:2303.09556."""
    signal = _signals(config)[round(timestep)]
    noise = math.sqrt(1 - signal**2)
    snr, gamma = (signal / noise) ** 2, options.get("snr_gamma")
    predicted = options.get("prediction_type", config["prediction_type"])
    is_velocity = predicted == "v_prediction"
    if "num_ddim_timesteps" in options:  # distillation compares clean latents
        return _Right(signal, noise, None, None, noise**2 if is_velocity else 1 / snr)
    if predicted == "sample":  # which the script for pixels weighs as it would the noise
        return _Right(signal, noise, 1, 0, snr if "ddpm_num_steps" in options else min(snr, gamma) if gamma else 1)
    if is_velocity:
        return _Right(signal, noise, -noise, signal, min(snr, gamma) / (snr + 1) if gamma else 1)
    return _Right(signal, noise, 0, 1, gamma / snr if gamma and snr > gamma else 1)


def _flow(level: float, mixtures: list[Mixture]) -> _Right:
    """Some models count time from the noise, and predict the opposite flow. `infer` holds both against the pipeline."""
    highest = max(each for each in mixtures if each.weight)
    noise = level if highest.noise > 0.5 else 1 - level
    sign = math.copysign(1, mixtures[0].asked_noise)
    return _Right(1 - noise, noise, -sign, sign, None)


def _wrong_shares(found: Mixture, right: _Right, scale: float, slack: float, is_flow: bool) -> Iterator[str]:
    """A flow's noise level is itself rounded. A target is read off the rounded output, and matters as much as it weighs."""
    of_input, of_target = 2 * slack if is_flow else 5e-4, 2 * slack / min(found.weight, 1) ** 0.5
    shares = {
        "the latent's share of the input": (found.signal * scale, right.signal, of_input),
        "the noise's share of the input": (found.noise, right.noise, of_input),
        "the latent's share of the target": (found.asked_signal * scale, right.asked_signal, of_target),
        "the noise's share of the target": (found.asked_noise, right.asked_noise, of_target),
    }
    for name, (one, other, tolerance) in shares.items():
        if other is not None and not math.isclose(one, other, rel_tol=0.02, abs_tol=tolerance):
            yield f"{name} is {one:.3g}, not {other:.3g}"


def _faults(log: RunLog) -> Iterator[str]:
    is_flow = "beta_schedule" not in log.scheduler or log.scheduler["prediction_type"] == "flow_prediction"
    slack = 2**-8 if "16" in log.options.get("mixed_precision", "") else 1e-4
    scale = 0.0
    for found in log.mixtures:
        right = _flow(found.level, log.mixtures) if is_flow else _diffusion(found.level, log.scheduler, log.options)
        scale = scale or right.signal
        place = f"at {'noise level' if is_flow else 'timestep'} {found.level:.3g}"
        if math.isnan(found.weight):
            yield f"{place}, the loss is not finite"
        elif right.weight is not None and not math.isclose(found.weight, right.weight, rel_tol=0.01, abs_tol=1e-7):
            yield f"{place}, the loss has the weight {found.weight:.3g}, not {right.weight:.3g}"
        elif found.weight:  # or nothing is asked for
            yield from (f"{place}, {fault}" for fault in _wrong_shares(found, right, scale, slack, is_flow))


def judge(seen: ObservedJob) -> Verdict:
    if seen.run.compares != "arithmetic":
        return Verdict(False)
    log = seen.ranks[0]
    if len({each.level for each in log.mixtures}) < 3:
        return Verdict(False, gap="the script does not draw its timesteps as upstream's do")
    if not log.mixtures[0].weight:
        return Verdict(False, gap="the loss is no weighted squared error")
    fault = next(_faults(log), "")
    return Verdict(bool(fault), fault)


CHECK = Check(59, "wrong_arithmetic", "maths", judge, nothing=False, judges=[JOB])
