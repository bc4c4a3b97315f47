"""Checks that the loss asks for the output that the scheduler of the saved model assumes."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.target), found.target)


CHECK = Check(61, "wrong_target", "target", judge, nothing=False, judges=[JOB])
