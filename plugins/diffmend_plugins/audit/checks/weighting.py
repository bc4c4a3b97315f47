"""Checks that each row has the weight in the loss that the script's flags ask for."""

from __future__ import annotations

import math
from collections import Counter
from typing import Any, Mapping

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict
from diffmend_plugins.tracer.data import is_class
from diffmend_plugins.tracer.rows import Row


def judge(seen: ObservedSteps) -> Verdict:
    if not seen.ranks[0].options.get("has_squared_error", True):
        return Verdict(0)
    # An older script may lack a flag, and then act as if it were on or off. Either reading will do.
    wrong = min((_misweighted(seen, undecided) for undecided in (False, True)), key=len)
    gap = seen.unread([row.weight for row in seen.rows].count(None), "the loss is no weighted squared error")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "misweighted"), gap, wrong)


def _misweighted(seen: ObservedSteps, undecided: bool) -> list[str]:
    wrong = []
    for given, steps, *_ in seen.ranks:
        options = {name: undecided if value is None else value for name, value in given.items()}
        # bfloat16 has 8 bits, and a weight may hold its sigma four times.
        tolerance = 0.01 if options.get("mixed_precision", "no") == "no" else 0.05
        for step in steps:
            # The instance and the class images each have a mean of their own.
            rows_in_mean = Counter(is_class(row.image) for row in step)
            for row in step:
                if not row.image or row.weight is None:
                    continue
                weight = row.weight * rows_in_mean[is_class(row.image)] * options.get("gradient_accumulation_steps", 1)
                if not math.isclose(weight, _expected(options, row), rel_tol=tolerance):
                    wrong.append(row.image)
    return wrong


def _expected(flags: Mapping[str, Any], row: Row) -> float:
    """Return the weight that the flags ask for, in upstream's conventions."""
    weight: float = flags["prior_loss_weight"] if is_class(row.image) else 1.0
    sigma = row.noise_level
    if row.snr is not None and "num_ddim_timesteps" in flags:  # distillation compares clean latents
        weight /= row.snr
    elif row.snr is not None and not is_class(row.image):
        weight *= min(row.snr, flags["snr_gamma"]) / (1 if flags.get("prediction_type") == "sample" else row.snr)
    if flags.get("weighting_scheme") == "sigma_sqrt":
        weight /= sigma**2
    if flags.get("weighting_scheme") == "cosmap":
        weight *= 2 / (math.pi * (sigma**2 + (1 - sigma) ** 2))
    if flags.get("precondition_outputs"):  # the loss sees the prediction times sigma
        weight *= sigma**2
    return weight  # in EDM style, the weight and the preconditioning cancel


CHECK = Check(30, "misweighted", "weight", judge)
