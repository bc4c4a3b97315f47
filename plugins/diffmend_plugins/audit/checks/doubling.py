"""Checks that no image goes to two ranks in one epoch.

Ranks may rightly repeat images that do not divide evenly, and each draws from shards with replacement.
"""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict
from diffmend_plugins.tracer.rows import Trace


def judge(seen: ObservedSteps) -> Verdict:
    share, rest = divmod(seen.data.instance_images, len(seen.ranks))  # of one rank, in one epoch
    if (
        rest
        or seen.data.class_images
        or seen.data.shards
        or not all(_fills_batches(rank, share) for rank in seen.ranks)
    ):
        return Verdict(0)
    first = [row.image for row in seen.ranks[0].rows]
    twice = []
    for rank in seen.ranks[1:]:
        for number, row in enumerate(rank.rows):
            epoch_start = number - number % share
            if row.image is not None and row.image in first[epoch_start : epoch_start + share]:
                twice.append(row.image)
    return Verdict(len(twice), seen.some_rows(len(twice), "also trained by the other rank"), images=twice)


def _fills_batches(rank: Trace, share: int) -> bool:
    return all(share % len(step) == 0 for step in rank.steps if step)


CHECK = Check(50, "doubled", "twice", judge, explains=("rows", "weights"))
