"""Which flags must be on or off for a statement to run."""

from __future__ import annotations

import ast
from typing import FrozenSet, Iterator, Tuple

from diffmend.matching.values import value_of
from diffmend.syntax.nodes import DEFINITIONS, blocks
from diffmend.syntax.scopes import Scope
from diffmend.syntax.source import Source

Switches = FrozenSet[Tuple[str, bool]]


def switches_at(scope: Scope, node: ast.stmt) -> Switches:
    """For a statement of that scope. Each scope is worked out once, since every patch asks."""
    key = switches_at, scope
    if key not in scope.source.memo:
        scope.source.memo[key] = dict(_switches_in(scope))
    switches: Switches = scope.source.memo[key].get(node, frozenset())
    return switches


def _switches_in(scope: Scope) -> Iterator[tuple[ast.stmt, Switches]]:
    """A flag that the file sets anywhere can be both in one run, and does not count."""
    if "setattr(args" in scope.source.code:
        return
    settable = _attributes_set(scope.source)
    waiting: list[tuple[ast.stmt, Switches]] = [(node, frozenset()) for node in scope.body]
    while waiting:
        node, switches = waiting.pop()
        yield node, switches
        for block in [] if isinstance(node, DEFINITIONS) else blocks(node):
            told = _told(node.test, block is node.body) if isinstance(node, ast.If) else {}
            inside = switches.union(pair for pair in told.items() if pair[0] not in settable)
            waiting += [(each, inside) for each in block]


def _attributes_set(source: Source) -> set[str]:
    if _attributes_set not in source.memo:
        attributes = (node for node in ast.walk(source.tree) if isinstance(node, ast.Attribute))
        source.memo[_attributes_set] = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    names: set[str] = source.memo[_attributes_set]
    return names


def _told(test: ast.expr, is_true: bool) -> dict[str, bool]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _told(test.operand, not is_true)
    value = value_of(test)
    return {value[1][1:]: is_true} if len(value) == 2 and value[0] == "args" else {}
