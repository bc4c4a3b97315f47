"""Finds clipping that stands before the backward pass or after the step, where it changes no update."""

from __future__ import annotations

from typing import Iterator

from diffmend.rules.code import CLIPS, Code, has_word
from diffmend.rules.rule import Hit, Rule


def _find(code: Code) -> Iterator[Hit]:
    for clip in code.calls(*CLIPS):
        if has_word([clip], "^inf$"):
            continue  # it only measures the norm
        loops = code.loops_around(clip)
        backwards = [call for call in code.calls("backward") if loops and code.holds(loops[0], call)]
        steps = [call for call in code.calls("step") if backwards and code.holds(loops[0], call)]
        steps = [step for step in steps if has_word([step], "(?i)^opt|optim")]
        if not steps or min(step.lineno for step in steps) < backwards[0].lineno:
            continue  # a loop that steps first takes the gradients of its last round
        is_late = clip.lineno > max(step.lineno for step in steps)
        is_early = clip.lineno < backwards[0].lineno and not has_word(code.tests_around(steps[0]), "(?i)accum")
        if is_late or is_early:
            yield Hit(clip)


RULE = Rule(
    name="misplaced-clip",
    impact="recipe",
    harm="Gradients are not clipped, since the clipping does not stand between the backward pass and the step.",
    cause="Before `backward` there is no gradient yet, and after `step` the update is made.",
    remedy="Clip after `backward`, and before the optimizer's `step`.",
    words=CLIPS,
    find=_find,
)
