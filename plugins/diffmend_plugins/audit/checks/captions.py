"""Checks that captions that lie beside the images are not passed over without a word."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    is_silent = seen.run.strays and "caption" not in seen.ranks[0].output.lower()
    if is_silent:
        return Verdict(True, "captions in .txt files are ignored without a warning")
    return Verdict(False)


CHECK = Check(90, "ignored_captions", "ignored", judge, nothing=False, judges=[JOB], explains=())
