"""Checks that the output holds every trained weight, and its pipeline makes the trained model of it."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    return Verdict(bool(seen.ranks[0].lost), seen.ranks[0].lost)


CHECK = Check(66, "lost", "lost", judge, nothing=False, judges=[JOB], explains=("saved", "weights"))
