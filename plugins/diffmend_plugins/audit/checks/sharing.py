"""Checks that every trained weight gets the same gradient on all ranks."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, STEPS, Check, ObservedJob, ObservedSteps, Verdict


def judge(seen: ObservedSteps | ObservedJob) -> Verdict:
    if isinstance(seen, ObservedJob) and seen.run.engine:  # under which each rank holds another part
        return Verdict(0)
    names: list[str] = []
    for rank in seen.ranks[1:]:
        for ours, theirs in zip(seen.ranks[0].step_gradients, rank.step_gradients):
            names += [name for name in ours if ours[name] != theirs.get(name)]
    count = len(set(names))
    return Verdict(count, f"{count} weights get another gradient on each rank, such as {names[0]}" if count else "")


CHECK = Check(55, "unshared", "ranks", judge, judges=[STEPS, JOB])
