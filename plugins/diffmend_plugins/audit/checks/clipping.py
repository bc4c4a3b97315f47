"""Under a tiny --max_grad_norm, the trained weights' gradient is exactly that long."""

from __future__ import annotations

import math

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    course = (seen.reference or seen.ranks)[0]
    limit = course.options.get("max_grad_norm", 1)
    for number, step in enumerate(course.steps if limit < 0.01 else (), 1):
        # A group that was stopped counts in the clipping, and may then lose its gradient.
        is_rest = any(step.rates) and not all(step.rates) and step.norm < limit
        if not (is_rest or math.isclose(step.norm, limit, rel_tol=2e-3)):
            return Verdict(True, f"the gradient of step {number} is {step.norm / limit:.2f} times --max_grad_norm")
    return Verdict(False)


CHECK = Check(68, "wrong_norm", "clip", judge, nothing=False, is_of_job=True)
