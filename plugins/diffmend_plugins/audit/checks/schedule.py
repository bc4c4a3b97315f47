"""Checks that each step has the learning rate that was asked for, and that a text encoder stops after its share of epochs."""

from __future__ import annotations

import math
from typing import Any, Mapping

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    log = seen.unbroken
    options = log.options
    steps = log.steps[::2] if "discr_learning_rate" in options else log.steps  # every other is a discriminator's
    total = len(steps)
    epochs, share = options.get("num_train_epochs", 1), options.get("train_text_encoder_frac", 1)
    stop = int(share * epochs) * total // epochs if options.get("train_text_encoder") else total
    rate = options["learning_rate"]
    if options.get("scale_lr"):
        rate *= options["gradient_accumulation_steps"] * options["train_batch_size"] * len(seen.ranks)
    for number, step in enumerate(steps):
        if number >= stop and any(step.rates[1:]):
            return Verdict(True, f"the text encoder is trained at step {number + 1}, and was to stop after {stop}")
        right = _share_of(options, number, total) if rate else None
        if right is not None:
            found = step.rates[0] / rate
            if not math.isclose(found, right, abs_tol=_slack(rate, options)):
                return Verdict(True, f"step {number + 1} of {total} runs at {found:.2f} of the rate, not {right:.2f}")
    return Verdict(False)


def _slack(rate: float, options: Mapping[str, Any]) -> float:
    """A polynomial ends at a share of 1e-7 over the optimizer's default rate, which is 1e-3 where only groups name one."""
    return 1e-7 / min(rate, 1e-3) if options.get("lr_scheduler") == "polynomial" else 1e-9


def _share_of(options: Mapping[str, Any], number: int, total: int) -> float | None:
    """None for a schedule that is not judged."""
    if "scheduler_f_max" in options:
        return _bounded_share(options, number)
    name, warmup = options.get("lr_scheduler"), options.get("lr_warmup_steps", 0)
    if name not in ("linear", "cosine", "cosine_with_restarts", "polynomial", "constant_with_warmup"):
        return None
    if number < warmup:
        return float(number / warmup)
    progress = (number - warmup) / (total - warmup)
    shares: dict[str, float] = {
        "linear": 1 - progress,
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
        "cosine_with_restarts": (1 + math.cos(math.pi * (options.get("lr_num_cycles", 1) * progress % 1))) / 2,
        "polynomial": (1 - progress) ** options.get("lr_power", 1),
        "constant_with_warmup": 1,
    }
    return shares[name]


def _bounded_share(options: Mapping[str, Any], number: int) -> float:
    """A linear schedule between two shares, with a length of its own."""
    least, most, warmup = (options[f"scheduler_{name}"] for name in ("f_min", "f_max", "warm_up_steps"))
    if number < warmup:
        return float(most * number / warmup)
    return float(least + (most - least) * max(0, 1 - (number - warmup) / (options["num_training_steps"] - warmup)))


CHECK = Check(75, "wrong_rate", "rate", judge, nothing=False, judges=[JOB], explains=("rates", "weights"))
