"""Which flags must be on or off for a statement to run."""

from __future__ import annotations

import ast
from typing import FrozenSet, Iterator, Tuple

from diffmend.matching.values import value_of
from diffmend.syntax.nodes import DEFINITIONS, blocks
from diffmend.syntax.source import Source

Switches = FrozenSet[Tuple[str, bool]]


def switches_in(source: Source, body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, Switches]]:
    """A flag that the file sets anywhere can be both in one run, and does not count."""
    targets = (node for node in ast.walk(source.tree) if isinstance(node, ast.Attribute))
    settable = {node.attr for node in targets if isinstance(node.ctx, ast.Store)}
    waiting: list[tuple[ast.stmt, Switches]] = []
    if "setattr(args" not in source.code:
        waiting = [(node, frozenset()) for node in body]
    while waiting:
        node, switches = waiting.pop()
        yield node, switches
        for block in [] if isinstance(node, DEFINITIONS) else blocks(node):
            told = _told(node.test, block is node.body) if isinstance(node, ast.If) else {}
            inside = switches.union(pair for pair in told.items() if pair[0] not in settable)
            waiting += [(each, inside) for each in block]


def _told(test: ast.expr, is_true: bool) -> dict[str, bool]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return _told(test.operand, not is_true)
    value = value_of(test)
    return {value[1][1:]: is_true} if len(value) == 2 and value[0] == "args" else {}
