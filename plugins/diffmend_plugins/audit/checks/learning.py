"""Checks that each group of trained weights moves, in float32 where the rest is in float16."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    log = seen.ranks[0]
    if any("torch.float16" in step.dtypes for step in log.steps):
        return Verdict(True, "trained weights are in float16")
    if any(len(step.dtypes) > 1 for step in log.steps):
        return Verdict(True, "a part of the trained weights is in bfloat16")
    most = log.options.get("gradient_accumulation_steps", 1)
    if "discr_learning_rate" in log.options and any(step.batches > most for step in log.steps):
        return Verdict(True, "one of the two optimizers skips its step")
    if not any(log.start):
        return Verdict(True, "the optimizer holds frozen weights alone")
    for group, start in enumerate(log.start):
        if any(step.rates[group] for step in log.steps) and log.steps[-1].weights[group] == start:
            return Verdict(True, f"no step moves the weights of the optimizer's group {group}")
    return Verdict(False)


CHECK = Check(65, "stuck", "stuck", judge, nothing=False, judges=[JOB], explains=("trained", "dtypes", "weights"))
