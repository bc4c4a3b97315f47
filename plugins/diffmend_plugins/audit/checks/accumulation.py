"""Checks that a step takes the gradients of as many batches as --gradient_accumulation_steps says."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    log = seen.unbroken
    batch = log.options.get("train_batch_size") or log.options.get("per_device_train_batch_size", 1)
    in_epoch = seen.data.instance_images // (batch * len(seen.ranks))
    # An epoch ends with a step, however few batches are left.
    right, most = min(log.options.get("gradient_accumulation_steps", 1), in_epoch), max(s.batches for s in log.steps)
    is_wrong = 0 < most < right
    return Verdict(
        is_wrong, f"a step takes {most} of the {right} batches that it is to accumulate" if is_wrong else ""
    )


CHECK = Check(
    69, "wrong_batches", "batches", judge, nothing=False, judges=[JOB], explains=("steps", "rows", "rates", "weights")
)
