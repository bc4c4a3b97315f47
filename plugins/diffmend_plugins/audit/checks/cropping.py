"""Checks that --center_crop gives the middle square, a source is cropped like its image, and the model is told of that crop."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.crop), found.crop)


CHECK = Check(63, "wrong_crop", "crop", judge, nothing=False, judges=[JOB], explains=("pixels", "weights"))
