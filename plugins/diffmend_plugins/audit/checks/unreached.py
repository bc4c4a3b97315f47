"""Checks that each model that has tensors in the optimizer gets a gradient."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, STEPS, Check, ObservedJob, ObservedSteps, Verdict


def judge(seen: ObservedSteps | ObservedJob) -> Verdict:
    found = seen.from_the_start.without_gradient
    faults = [f"the optimizer's {count} tensors of {model} never get a gradient" for model, count in found.items()]
    return Verdict(sum(found.values()), "; ".join(faults))


CHECK = Check(96, "without_gradient", "stuck", judge, judges=[STEPS, JOB], explains=("trained", "weights"))
