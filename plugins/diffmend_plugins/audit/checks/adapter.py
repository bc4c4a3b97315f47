"""Checks that a saved LoRA loads with the layers that were trained, each at the strength that it was trained at."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    return Verdict(bool(seen.ranks[0].unlike_adapter), seen.ranks[0].unlike_adapter)


CHECK = Check(66, "wrong_adapter", "lora", judge, nothing=False, judges=[JOB], explains=("saved",))
