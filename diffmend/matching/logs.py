"""Tells the statements that only log. No fix minds them."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from diffmend.matching.values import effect_at, mentions, value_of
from diffmend.syntax.nodes import blocks, statements
from diffmend.syntax.scopes import Scope

_LOGGING = re.compile(
    r"(^|\.)(p?print|(_?log|logg(er|ing)|\w+_logger)(\.\w+)?|warn(ing)?|set_(postfix|description)\w*"
    r"|add_(scalars?|histogram|text)|(tqdm|progress_bar|stdout|stderr)\.write)$"
)
_SHOWING = ("len", "str", "repr", "type")


def is_log(node: ast.stmt) -> bool:
    """A call that logs, or an `if` of such."""
    if isinstance(node, ast.If):
        return all(is_log(inner) for block in blocks(node) for inner in block)
    is_call = isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
    return is_call and bool(_LOGGING.search("".join(value_of(node.value.func))))  # type: ignore[attr-defined]


def computes_with(node: ast.stmt, word: str) -> bool:
    """Whether a log line gives this name or attribute to an operator, or to a function that does more than show it."""
    for part in ast.walk(node):
        operands: list[ast.expr] = []
        if isinstance(part, ast.BinOp):
            operands = [part.left, part.right]
        elif isinstance(part, ast.Call):
            function = "".join(value_of(part.func))
            operands = [] if function in _SHOWING or _LOGGING.search(function) else part.args
        if any(word in (getattr(each, "id", None), getattr(each, "attr", None)) for each in operands):
            return True
    return False


def only_logs(scope: Scope, node: ast.stmt, seen: set[str]) -> bool:
    """Also a block of such statements, or one that sets what only they read. `seen` starts with the fix's own names."""
    if is_log(node) or isinstance(node, ast.Import):
        return True
    if isinstance(node, (ast.If, ast.For, ast.With)):
        return all(only_logs(scope, inner, seen) for block in blocks(node) for inner in block)
    effect = effect_at(scope.source, node)
    made = effect.sets | effect.changes
    names = {value[0] for value in made}
    if not made or any(statements(node)) or names & seen or any(part[0] == "." for value in made for part in value):
        return False
    readers = [(other, each) for other, each in _readers(scope, names) if each is not node]
    # If nobody reads it, it may be there for its side effect, which matters where it is given one of the fix's values.
    is_idle = not any(seen) and not effect.changes and all(len(value) == 1 for value in made)
    return (is_idle or bool(readers)) and all(only_logs(other, each, seen | names) for other, each in readers)


def _readers(scope: Scope, names: set[str]) -> Iterator[tuple[Scope, ast.stmt]]:
    """Without those that only add to the names."""
    for other in scope.walk():
        for place in other.places:
            if any(mentions(scope.source, place, (name,)) for name in names):
                effect = effect_at(scope.source, place.node)
                made = {value[0] for value in effect.sets | effect.changes}
                if not (made and made <= names):
                    yield other, place.node
