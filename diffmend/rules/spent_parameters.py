"""Finds clipping that gets an iterator of parameters, which was made once and is used up."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import CLIPS, Code, argument, called, has_word, name_of
from diffmend.rules.rule import Hit, Rule

_ITERATORS = ("parameters", "chain", "from_iterable", "filter", "map", "iter")


def _find(code: Code) -> Iterator[Hit]:
    for clip in code.calls(*CLIPS):
        parameters = argument(clip, "parameters", 0)
        if parameters and not has_word([clip], "^inf$") and _is_spent(code, parameters, clip):
            yield Hit(clip)


def _is_spent(code: Code, node: ast.expr, clip: ast.Call, depth: int = 3) -> bool:
    assignments = code.reaching(node) if name_of(node) and depth else []
    if depth and not assignments:
        passed = code.passed_for(node)
        return bool(passed) and all(_is_spent(code, given, call, depth - 1) for call, given in passed)
    for statement, value in assignments:
        if name_of(value):
            is_spent = _is_spent(code, value, clip, depth - 1)
        else:
            is_spent = (
                called(value) not in code.functions and _is_iterator(value) and _is_made_once(code, statement, clip)
            )
        if not is_spent:
            return False
    return bool(assignments)


def _is_iterator(value: ast.expr) -> bool:
    if isinstance(value, ast.IfExp):
        return _is_iterator(value.body) and _is_iterator(value.orelse)
    return isinstance(value, ast.GeneratorExp) or called(value) in _ITERATORS


def _is_made_once(code: Code, statement: ast.stmt, clip: ast.Call) -> bool:
    if code.function_of(statement) is not code.function_of(clip):
        return not code.calls_from_training(statement)
    loops = code.loops_around(clip)
    return bool(loops) and not code.holds(loops[0], statement)


RULE = Rule(
    name="spent-parameters",
    impact="recipe",
    harm="Gradients are not clipped, since the iterator of parameters that clipping gets is already used up.",
    cause="`parameters()`, `chain` and `filter` give their items once. The optimizer or the first step takes them all, "
    "and clipping then finds nothing.",
    remedy="Make a list of the parameters where they are collected.",
    words=CLIPS,
    find=_find,
    covered_by=("clip-lora", "clip-trained"),
)
