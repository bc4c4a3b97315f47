"""Checks that, under a tiny --max_grad_norm, the gradient of the trained weights is exactly that long."""

from __future__ import annotations

import math

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    log = seen.unbroken
    limit = log.options.get("max_grad_norm", 1)
    if limit >= 0.01:  # the gradient may well be shorter than that
        return Verdict(False)
    for number, step in enumerate(log.steps, 1):
        # A group that was stopped counts in the clipping, and may then lose its gradient.
        has_stopped_group = any(step.rates) and not all(step.rates) and step.norm < limit
        if not (has_stopped_group or math.isclose(step.norm, limit, rel_tol=2e-3)):
            return Verdict(True, f"the gradient of step {number} is {step.norm / limit:.2f} times --max_grad_norm")
    return Verdict(False)


CHECK = Check(68, "wrong_norm", "clip", judge, nothing=False, judges=[JOB])
