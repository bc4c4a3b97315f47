"""A stop, a validation or a stray file leaves the weights as they are without it, to the bit."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    run, stop = seen.run, seen.run.resumes_at
    for ours, theirs in zip(seen.ranks, seen.reference):
        found, right = [step.weights for step in ours.steps], [step.weights for step in theirs.steps[stop:]]
        if found != right or ours.saved != theirs.saved:
            step = next((n for n, pair in enumerate(zip(found, right), stop + 1) if pair[0] != pair[1]), 0)
            when = f"from step {step} on, its weights" if step else "the weights that it saves"
            return Verdict(True, f"{when} are not those of {run.like}")
    return Verdict(False)


CHECK = Check(
    70,
    "other_weights",
    "differs",
    judge,
    nothing=False,
    is_of_job=True,
    explains=("steps", "rows", "rates", "weights"),
)
