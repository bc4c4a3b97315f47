"""Questions about syntax trees that patterns and files share."""

from __future__ import annotations

import ast
from typing import Any, Iterator

# Stands for a pattern's `$`: a letter, so that Python parses it, and one character, so that columns stay right.
SIGIL = "\u01c2"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_LEAVES = (ast.Name, ast.Constant, ast.JoinedStr)


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly under a statement or a module."""
    for field in BLOCKS:
        value = getattr(node, field, None)
        if value and field in ("handlers", "cases"):
            yield from (clause.body for clause in value)
        elif value:
            yield value


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Every statement under the node, in the order of the text."""
    for block in blocks(node):
        for statement in block:
            yield statement
            yield from statements(statement)


def own_nodes(node: ast.AST) -> list[ast.AST]:
    """The nodes of a statement, without the blocks under it. F-strings are opaque: Python 3.8 misplaces their parts."""
    found: list[ast.AST] = []
    for field in node._fields:
        value = getattr(node, field, None)
        for child in (value,) if type(value) is not list else () if field in BLOCKS else value:
            if isinstance(child, ast.AST) and field != "ctx":
                found.append(child)
                if not isinstance(child, _LEAVES):
                    found += own_nodes(child)
    return found


def parameters(node: ast.arguments) -> list[ast.arg]:
    return [arg for arg in (*node.posonlyargs, *node.args, node.vararg, *node.kwonlyargs, node.kwarg) if arg]


def items(node: ast.AST) -> list[Any] | None:
    """One node for each item between the node's brackets (of `key=value`, the value), or None if it has no items."""
    found: list[Any]
    if isinstance(node, ast.Call):
        found = [*node.args, *(keyword.value for keyword in node.keywords)]
    elif isinstance(node, FUNCTIONS):
        found = parameters(node.args)
    elif isinstance(node, ast.Dict):
        found = node.values
    elif isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        found = node.elts
    else:
        return None
    return sorted(found, key=lambda item: (item.lineno, item.col_offset))


def is_gap(node: Any) -> bool:
    """Whether a pattern's node was written `...`, as a statement or as an item."""
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant) and node.value.value is Ellipsis
    if isinstance(node, ast.Starred):
        return is_gap(node.value)
    return (node.arg if isinstance(node, ast.arg) else getattr(node, "id", None)) in (SIGIL, SIGIL * 2)


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def identifiers(node: ast.AST) -> list[str]:
    """The names that this node itself spells."""
    values = [getattr(node, field) for field in node._fields if field in ("id", "attr", "arg", "name")]
    return [value for value in values if isinstance(value, str)]


def same(left: Any, right: Any) -> bool:
    """Whether two trees are the same code, whatever their layout, quotes and docstring indentation."""
    if type(left) is not type(right):
        return isinstance(left, ast.expr_context)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(same, left, right))
    if not isinstance(left, ast.AST):
        return bool(left == right)
    if isinstance(left, ast.Expr) and is_docstring(left):
        return is_docstring(right)
    return all(same(value, getattr(right, field, None)) for field, value in ast.iter_fields(left) if field != "kind")
