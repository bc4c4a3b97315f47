"""Checks, by `watch`'s `no-gradient`, that each model that has tensors in the optimizer gets a gradient."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, STEPS, Check, ObservedJob, ObservedSteps, Verdict


def judge(seen: ObservedSteps | ObservedJob) -> Verdict:
    alarms = [alarm for alarm in seen.from_the_start.alarms if alarm.check == "no-gradient"]
    faults = [alarm.text for alarm in alarms if not alarm.has_failed]
    gap = "".join(f"no-gradient was switched off, as {alarm.message}" for alarm in alarms if alarm.has_failed)
    return Verdict(len(faults), "; ".join(faults), gap)


CHECK = Check(96, "without_gradient", "stuck", judge, judges=[STEPS, JOB], explains=("trained", "weights"))
