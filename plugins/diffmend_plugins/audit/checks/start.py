"""Checks that training starts from the base model: a layer that is widened keeps its weights and its bias."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, STEPS, Check, ObservedJob, ObservedSteps, Verdict


def judge(seen: ObservedSteps | ObservedJob) -> Verdict:
    changed = seen.from_the_start.changed_at_start
    return Verdict(len(changed), f"training does not start from the base model's {changed[0]}" if changed else "")


CHECK = Check(95, "changed_at_start", "start", judge, judges=[STEPS, JOB])
