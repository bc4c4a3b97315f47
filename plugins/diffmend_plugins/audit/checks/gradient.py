"""Checks that a text encoder that is to be trained gets a gradient."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, ObservedSteps, Verdict


def judge(seen: ObservedSteps) -> Verdict:
    options = seen.ranks[0].options
    is_trained = options.get("train_text_encoder") and options.get("train_text_encoder_frac", 1) == 1
    count = len([row for row in seen.rows if not row.reaches_encoder]) if is_trained else 0
    return Verdict(count, "the text encoder gets no gradient" if count else "")


CHECK = Check(60, "frozen", "frozen", judge, explains=("trained", "weights"))
