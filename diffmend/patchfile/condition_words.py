"""Puts a patch's `When:` lines into words, so that a report can say which flags bring a fault on.

What is known already, such as the script's own text, is worked into the answer and not mentioned.
"""

from __future__ import annotations

import ast
from typing import Sequence

from diffmend.patchfile.condition import Run, answer, read_condition

_NOT_FLAGS = {
    "ranks": "the number of processes",
    "launcher": "the launcher",
    "launcher_precision": "the launcher's mixed precision",
    "uses_deepspeed": "DeepSpeed",
    "compiles": "torch.compile",
    "script": "the script",
}
_VERBS = {
    ast.Eq: ("is", "is not"),
    ast.NotEq: ("is not", "is"),
    ast.Lt: ("is below", "is not below"),
    ast.LtE: ("is at most", "is above"),
    ast.Gt: ("is above", "is not above"),
    ast.GtE: ("is at least", "is below"),
    ast.In: ("contains", "does not contain"),
}


def conditions_in_words(conditions: Sequence[str], run: Run) -> list[str]:
    """Return a clause for each condition that the run leaves open."""
    clauses = []
    for node in map(read_condition, conditions):
        if answer(node, run).holds is None:
            clauses.append(_clause(node, run))
    return clauses


def name_in_words(name: str) -> str:
    return _NOT_FLAGS.get(name, f"--{name}")


def _clause(node: ast.expr, run: Run, is_negated: bool = False) -> str:
    if isinstance(node, ast.UnaryOp):
        return _clause(node.operand, run, not is_negated)
    if isinstance(node, ast.BoolOp):
        joined = _joined(node, run)
        return f"not ({joined})" if is_negated else joined
    if isinstance(node, ast.Compare):
        return _comparison(node, is_negated)
    if isinstance(node, ast.BinOp):
        verb = "divides" if is_negated else "does not divide"
        return f"{_operand(node.right)} {verb} {_operand(node.left)}"
    if isinstance(node, ast.Call):
        clause = _operand(node.args[0])
        if getattr(node.func, "id", "") == "has":
            return f"the script {'lacks' if is_negated else 'has'} `{clause}`"
        return f"it is not so that {clause}" if is_negated else clause
    return f"{_operand(node)} is {'not set' if is_negated else 'set'}"


def _joined(node: ast.BoolOp, run: Run) -> str:
    """The whole is open, so a part that is settled has no say in it."""
    open_parts = [part for part in node.values if answer(part, run).holds is None]
    clauses = []
    for part in open_parts:
        clause = _clause(part, run)
        needs_brackets = isinstance(part, ast.BoolOp) and len(open_parts) > 1 and _is_compound(part, run)
        clauses.append(f"({clause})" if needs_brackets else clause)
    return (" or " if isinstance(node.op, ast.Or) else " and ").join(clauses)


def _is_compound(node: ast.BoolOp, run: Run) -> bool:
    return [answer(part, run).holds for part in node.values].count(None) > 1


def _comparison(node: ast.Compare, is_negated: bool) -> str:
    left, operator, right = node.left, type(node.ops[0]), node.comparators[0]
    if operator is ast.In:
        left, right = right, left
    plain, negated = _VERBS[operator]
    verb = negated if is_negated else plain
    if isinstance(right, ast.Constant) and right.value is None:
        return f"{_operand(left)} is {'not set' if verb == 'is' else 'set'}"
    return f"{_operand(left)} {verb} {_operand(right)}"


def _operand(node: ast.expr) -> str:
    return name_in_words(node.id) if isinstance(node, ast.Name) else str(ast.literal_eval(node)) or "empty"
