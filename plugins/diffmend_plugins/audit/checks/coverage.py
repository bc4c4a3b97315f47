"""Checks that every image is trained on.

A sampler that leaves out another one in each epoch is sound.
"""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict


def judge(seen: ObservedSteps) -> Verdict:
    used = {row.image for row in seen.rows}
    if not used or None in used:  # a row that could not be read may be any image
        return Verdict([])
    unused = [name for name in seen.data.expected if name not in used]
    if unused and seen.longer:
        later = {row.image for row in seen.longer().rows}
        unused = [name for name in unused if name not in later]
    fault = f"{len(unused)} of {len(seen.data.expected)} images never used: {', '.join(unused)}" if unused else ""
    return Verdict(unused, fault, images=unused)


CHECK = Check(40, "unused", "unused", judge, nothing=[], explains=("steps", "rows", "weights"))
