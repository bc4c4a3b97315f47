"""Works out which flags must be on or off for a statement to run.

A statement under `if args.flag:` and one under `if not args.flag:` never run in the same job, so neither can spoil what
the other does. `flow.py` uses this to avoid needless conflicts.
"""

from __future__ import annotations

import ast
from typing import FrozenSet, Iterator, Tuple

from diffmend.matching.values import value_of
from diffmend.syntax.nodes import DEFINITIONS, blocks
from diffmend.syntax.scopes import Scope
from diffmend.syntax.source import Source

FlagConditions = FrozenSet[Tuple[str, bool]]  # each flag, and whether it must be on


def flag_conditions_at(scope: Scope, node: ast.stmt) -> FlagConditions:
    """`node` is a statement of that scope. Each scope is worked out once, since every patch asks."""
    key = flag_conditions_at, scope
    if key not in scope.source.memo:
        scope.source.memo[key] = dict(_conditions_in(scope))
    conditions: FlagConditions = scope.source.memo[key].get(node, frozenset())
    return conditions


def _conditions_in(scope: Scope) -> Iterator[tuple[ast.stmt, FlagConditions]]:
    """A flag that the file sets anywhere can be both on and off in one job, so it does not count."""
    if "setattr(args" in scope.source.code:
        return
    settable = _attributes_set(scope.source)
    waiting: list[tuple[ast.stmt, FlagConditions]] = [(node, frozenset()) for node in scope.body]
    while waiting:
        node, conditions = waiting.pop()
        yield node, conditions
        if isinstance(node, DEFINITIONS):
            continue
        for block in blocks(node):
            inside = conditions
            if isinstance(node, ast.If):
                condition = _condition_of(node.test, is_true=block is node.body)
                if condition and condition[0] not in settable:
                    inside = conditions | {condition}
            waiting += [(each, inside) for each in block]


def _attributes_set(source: Source) -> set[str]:
    if _attributes_set not in source.memo:
        source.memo[_attributes_set] = {
            node.attr
            for node in ast.walk(source.tree)
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
    names: set[str] = source.memo[_attributes_set]
    return names


def _condition_of(test: ast.expr, is_true: bool) -> tuple[str, bool] | None:
    """Read `args.flag` or `not args.flag`. Any other test says nothing."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _condition_of(test.operand, not is_true)
    value = value_of(test)
    if len(value) == 2 and value[0] == "args":
        return value[1][1:], is_true
    return None
