"""Checks that --push_to_hub uploads the trained weights and the model card that the script makes."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    log = seen.ranks[0]
    has_card = "README.md" in log.uploaded or not log.cards
    is_whole = has_card and any(name.endswith(".safetensors") for name in log.uploaded)
    is_wrong = bool(log.options.get("push_to_hub")) and not is_whole
    return Verdict(is_wrong, "the weights or the model card are not uploaded" if is_wrong else "")


CHECK = Check(85, "not_uploaded", "upload", judge, nothing=False, judges=[JOB], explains=())
