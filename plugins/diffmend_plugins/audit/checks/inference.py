"""For one image and prompt, the model gets the same conditioning from the script as from its own pipeline."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    found = seen.ranks[0].comparison
    return Verdict(bool(found.conditioning), found.conditioning, found.gap)


CHECK = Check(62, "unlike_inference", "infer", judge, nothing=False, is_of_job=True, explains=("pixels", "weights"))
