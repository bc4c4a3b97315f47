"""Each row has the weight in the loss that the script's flags ask for."""

from __future__ import annotations

import math
from typing import Any, Mapping

from diffmend_plugins.audit.checks import Check, Observed, Verdict
from diffmend_plugins.tracer.data import is_class
from diffmend_plugins.tracer.rows import Row


def judge(seen: Observed) -> Verdict:
    wrong = min((_misweighted(seen, undecided) for undecided in (False, True)), key=len)
    gap = seen.unread(sum(row.weight is None for row in seen.rows), "the loss is no weighted squared error")
    return Verdict(len(wrong), seen.some_rows(len(wrong), "misweighted"), gap, wrong)


def _misweighted(seen: Observed, undecided: bool) -> list[str]:
    wrong = []
    for given, steps, *_ in seen.ranks:
        options = {name: undecided if value is None else value for name, value in given.items()}
        # bfloat16 has 8 bits, and a weight may hold its sigma four times.
        tolerance = 0.01 if options.get("mixed_precision", "no") == "no" else 0.05
        for row, step in ((each, rows) for rows in steps for each in rows):
            # The instance and the class images each have a mean of their own.
            peers = sum(is_class(other.image) == is_class(row.image) for other in step)
            share = peers * options.get("gradient_accumulation_steps", 1)
            is_read = row.weight is not None
            if (
                row.image
                and is_read
                and not math.isclose((row.weight or 0) * share, _expected(options, row), rel_tol=tolerance)
            ):
                wrong.append(row.image)
    return wrong


def _expected(flags: Mapping[str, Any], row: Row) -> float:
    """In upstream's conventions."""
    weight: float = flags["prior_loss_weight"] if is_class(row.image) else 1.0
    sigma = row.noise_level
    if row.snr is not None and not is_class(row.image):
        weight *= min(1, flags["snr_gamma"] / row.snr)
    if flags.get("weighting_scheme") == "sigma_sqrt":
        weight /= sigma**2
    if flags.get("weighting_scheme") == "cosmap":
        weight *= 2 / (math.pi * (sigma**2 + (1 - sigma) ** 2))
    if flags.get("precondition_outputs"):  # the loss sees the prediction times sigma
        weight *= sigma**2
    return weight  # in EDM style, the weight and the preconditioning cancel


CHECK = Check(30, "misweighted", "weight", judge)
