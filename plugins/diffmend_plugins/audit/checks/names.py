"""Checks that a CLIP text encoder's LoRA is saved under the names that released LoRAs have, on any transformers."""

from __future__ import annotations

import re

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict

_WITHOUT_LEVEL = re.compile(r": (text_encoder(_2)?\.|lora_te\d?_)encoder[._]layers")


def judge(seen: ObservedJob) -> Verdict:
    count = len(list(filter(_WITHOUT_LEVEL.search, seen.ranks[0].saved)))
    return Verdict(count, f"{count} saved names of the text encoder lack text_model" if count else "")


CHECK = Check(64, "wrong_names", "names", judge, judges=[JOB], explains=("saved",))
