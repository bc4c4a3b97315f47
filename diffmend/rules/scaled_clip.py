"""Finds clipping of gradients that still have the factor of a `GradScaler`."""

from __future__ import annotations

from typing import Iterator

from diffmend.rules.code import CLIPS, Code, called, owner_of
from diffmend.rules.rule import Hit, Rule


def _find(code: Code) -> Iterator[Hit]:
    if code.has("unscale_", "get_scale") or not code.has("GradScaler"):
        return
    for backward in code.calls("backward"):
        if called(getattr(backward.func, "value", None)) != "scale":
            continue
        block = code.parents[code.statement_of(backward)]
        for clip in code.calls(*CLIPS):
            steps = [step for step in code.calls("step") if step.args and code.holds(block, step)]
            is_between = any(backward.lineno < clip.lineno < step.lineno for step in steps)
            if is_between and "accel" not in owner_of(clip):
                yield Hit(clip, 'maybe("its gradient scaler is on")')


RULE = Rule(
    name="scaled-clip",
    impact="recipe",
    harm="Gradients are clipped while they are still scaled, so every step is clipped, to a tiny part of the limit.",
    cause="A `GradScaler` multiplies the loss by some tens of thousands, and takes that off only in `unscale_` or `step`.",
    remedy="Call `scaler.unscale_(optimizer)` before clipping.",
    words=("GradScaler",),
    find=_find,
)
