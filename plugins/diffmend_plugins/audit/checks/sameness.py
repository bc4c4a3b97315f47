"""Checks that a stop, a validation or a stray file leaves the weights as they are without it, to the bit."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def _draws_anew(seen: ObservedJob) -> bool:
    """A checkpoint has the main rank's random state alone. Without a seed, or on a stream, no run repeats another."""
    is_random = seen.data.shards or "seed" not in seen.ranks[0].options
    return bool(seen.run.resumes_at and len(seen.ranks) > 1 and not seen.run.engine and is_random)


def judge(seen: ObservedJob) -> Verdict:
    run = seen.run
    for ours, theirs in zip(seen.ranks, seen.reference if run.like else ()):
        right = theirs.steps[run.resumes_at :]
        if _draws_anew(seen):
            is_other = [step.rates for step in ours.steps] != [step.rates for step in right]
            return Verdict(is_other, f"its steps and rates are not those of {run.like}" if is_other else "")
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
