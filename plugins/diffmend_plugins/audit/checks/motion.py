"""Checks that a clip is trained on at its own speed, given the rate at which the model's videos play."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.motion), found.motion)


CHECK = Check(63, "wrong_speed", "speed", judge, nothing=False, judges=[JOB], explains=("pixels", "weights"))
