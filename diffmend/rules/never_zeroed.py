"""Finds a training loop that steps an optimizer, in a file in which nothing clears a gradient."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from diffmend.rules.code import Code, called, name_of, owner_of
from diffmend.rules.rule import Hit, Rule


def _find(code: Code) -> Iterator[Hit]:
    if code.has("zero_grad", "deepspeed") or "grad" in code.mentions:
        return
    for step in code.calls("step"):
        optimizer = owner_of(step)
        is_in_loop = any(loop in code.training_loops for loop in code.loops_around(step))
        if (
            is_in_loop
            and optimizer.isidentifier()
            and _is_of_torch(code, optimizer, step)
            and not _is_lent(code, optimizer)
        ):
            yield Hit(step)


def _is_of_torch(code: Code, optimizer: str, near: ast.Call) -> bool:
    """An optimizer of one's own may clear the gradients in its `step`."""
    values = [each.value for each in code.assignments(optimizer, near) if each.value not in code.prepares]
    classes = [name_of(getattr(value, "func", None)) for value in values]
    return bool(classes) and all(re.fullmatch(r"(torch\.)?optim\.\w+|AdamW?|SGD", name) for name in classes)


def _is_lent(code: Code, optimizer: str) -> bool:
    """A function that gets the optimizer within the loop may clear the gradients."""
    for node in code.mentions[optimizer]:
        user = code.parents[node]
        is_argument = isinstance(user, ast.keyword) or bool(called(user))
        if is_argument and any(loop in code.training_loops for loop in code.loops_around(node)):
            return True
    return False


RULE = Rule(
    name="never-zeroed",
    impact="model",
    harm="Gradients are never cleared, so each step takes the sum of all gradients so far.",
    cause="`backward` adds to the gradient that a weight has.",
    remedy="Call the optimizer's `zero_grad` after each `step`.",
    words=(".step(",),
    find=_find,
)
