"""Passes on what the checks of `watch` find on any rank."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    faults: dict[str, str] = {}
    gap = ""
    passed_over = ["no-gradient"]  # which has a field of its own
    if seen.ranks[0].options.get("learning_rate") == 0:  # as some scenarios ask, to keep the base model
        passed_over.append("stalled-rate")
    for rank in seen.ranks:
        for alarm in rank.alarms:
            if alarm.has_failed:
                gap = f"{alarm.check} was switched off, as {alarm.message}"
            elif alarm.check not in passed_over:
                faults.setdefault(alarm.check, alarm.text)
    return Verdict(len(faults), "; ".join(faults.values()), gap)


CHECK = Check(99, "watched", "watch", judge, judges=[JOB])
