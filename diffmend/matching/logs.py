"""Recognises the statements that only log.

Most edits that people make to a training script are log lines. They change no result, so they must not make a fix a
conflict, even where they print a value that the fix changes.
"""

from __future__ import annotations

import ast
import re
from typing import Iterator

from diffmend.matching.values import Value, dotted_name, effect_at, mentions, variables_of
from diffmend.syntax.nodes import substatements
from diffmend.syntax.scopes import Scope

_LOGGING = re.compile(
    r"(^|\.)(p?print|(_?log|logg(er|ing)|\w+_logger)(\.\w+)?|warn(ing)?|set_(postfix|description)\w*"
    r"|add_(scalars?|histogram|text)|(tqdm|progress_bar|stdout|stderr)\.write)$"
)
_SHOWING = ("len", "str", "repr", "type")


def is_log(node: ast.stmt) -> bool:
    """Whether the statement is a call that logs, or an `if` that holds only such calls."""
    if isinstance(node, ast.If):
        return all(map(is_log, substatements(node)))
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return bool(_LOGGING.search(dotted_name(node.value.func)))
    return False


def computes_with(node: ast.stmt, word: str) -> bool:
    """Whether a log line gives this name or attribute to an operator, or to a function that does more than show it."""
    for part in ast.walk(node):
        operands: list[ast.expr] = []
        if isinstance(part, ast.BinOp):
            operands = [part.left, part.right]
        elif isinstance(part, ast.Call):
            function = dotted_name(part.func)
            if function not in _SHOWING and not _LOGGING.search(function):
                operands = part.args
        if any(word in (getattr(each, "id", None), getattr(each, "attr", None)) for each in operands):
            return True
    return False


def only_logs(scope: Scope, node: ast.stmt, seen: set[str]) -> bool:
    """Whether the statement logs, holds only such statements, or sets variables that only they read.

    `seen` starts with the names of the fix's values, and gains the variables that have been followed.
    """
    if is_log(node) or isinstance(node, ast.Import):
        return True
    inner = list(substatements(node))
    if isinstance(node, (ast.If, ast.For, ast.With)):
        return all(only_logs(scope, each, seen) for each in inner)
    effect = effect_at(scope.source, node)
    names = variables_of(effect.written)
    sets_attribute = any(map(_has_attribute, effect.written))  # which other functions may read
    if not names or inner or names & seen or sets_attribute:
        return False
    readers = [(other, each) for other, each in _readers(scope, names) if each is not node]
    if readers:
        return all(only_logs(other, each, seen | names) for other, each in readers)
    # Nothing reads it, so it may be there for a side effect. That matters if it is given one of the fix's values.
    return not any(seen) and not effect.changes and all(len(value) == 1 for value in effect.sets)


def _has_attribute(value: Value) -> bool:
    return any(part.startswith(".") for part in value)


def _readers(scope: Scope, names: set[str]) -> Iterator[tuple[Scope, ast.stmt]]:
    """Yield the statements that mention these variables, except those that only add to them."""
    for other, place in scope.walk_places():
        if any(mentions(scope.source, place, (name,)) for name in names):
            written = variables_of(effect_at(scope.source, place.node).written)
            if not (written and written <= names):
                yield other, place.node
