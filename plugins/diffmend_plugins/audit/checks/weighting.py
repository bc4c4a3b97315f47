"""Each row has the weight in the loss that the script's flags ask for."""

from __future__ import annotations

import math
from typing import Any, Mapping

from diffmend_plugins.audit.checks import Check, Observed, Verdict
from diffmend_plugins.tracer.data import is_class
from diffmend_plugins.tracer.rows import Row


def judge(seen: Observed) -> Verdict:
    count = min(_misweighted(seen, undecided) for undecided in (False, True))
    gap = seen.unread(sum(row.weight is None for row in seen.rows), "the loss is no weighted squared error")
    return Verdict(count, seen.some_rows(count, "misweighted"), gap)


def _misweighted(seen: Observed, undecided: bool) -> int:
    count = 0
    for given, steps in seen.ranks:
        options = {name: undecided if value is None else value for name, value in given.items()}
        for row, step in ((each, rows) for rows in steps for each in rows):
            # The instance and the class images each have a mean of their own.
            peers = sum(is_class(other.image) == is_class(row.image) for other in step)
            if row.image and row.weight is not None:
                count += not math.isclose(row.weight, _expected(options, row) / peers, rel_tol=0.01)
    return count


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
