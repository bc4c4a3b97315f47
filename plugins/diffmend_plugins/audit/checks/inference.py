"""Checks that, for one image and prompt, the model gets the same conditioning from the script as from its pipeline."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.conditioning), found.conditioning, found.gap)


CHECK = Check(62, "unlike_inference", "infer", judge, nothing=False, judges=[JOB], explains=("pixels", "weights"))
