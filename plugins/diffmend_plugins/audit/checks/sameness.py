"""Checks that a stop, a validation or a stray file leaves the weights as they are without it, to the bit."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    run = seen.run
    for ours, theirs in zip(seen.ranks, seen.reference if run.like else ()):
        right = theirs.steps[run.resumes_at :]
        for number, (one, other) in enumerate(zip(ours.steps, right), run.resumes_at + 1):
            if one.weights != other.weights:
                return Verdict(True, f"from step {number} on, its weights are not those of {run.like}")
        if len(ours.steps) != len(right) or ours.saved != theirs.saved:
            return Verdict(True, f"the weights that it saves are not those of {run.like}")
    return Verdict(False)


CHECK = Check(
    70,
    "other_weights",
    "differs",
    judge,
    nothing=False,
    judges=[JOB],
    explains=("steps", "rows", "rates", "weights"),
)
