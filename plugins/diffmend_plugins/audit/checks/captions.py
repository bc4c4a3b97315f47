"""Captions that lie beside the images are not passed over without a word."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    is_silent = seen.run.strays and "caption" not in seen.ranks[0].output.lower()
    return Verdict(is_silent, "captions in .txt files are ignored without a warning" * is_silent)


CHECK = Check(90, "ignored_captions", "ignored", judge, nothing=False, is_of_job=True, explains=())
