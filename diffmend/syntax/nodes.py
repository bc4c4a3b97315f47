"""Small questions about syntax trees, which are asked of patterns and of users' files alike.

A *block* is a list of statements, such as the body of a loop or its `else`. The *head* of a statement is all of it
but its blocks: for an `if`, that is the condition.
"""

from __future__ import annotations

import ast
from typing import Any, Iterable, Iterator

# This replaces the `$` of a pattern. It is a letter, so Python parses it, and one character, so columns stay right.
SIGIL = "\u01c2"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
_LEAVES = (ast.Name, ast.Constant, ast.JoinedStr)


def blocks(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Yield the blocks directly under a statement or a module."""
    for field in BLOCKS:
        value = getattr(node, field, None)
        if not value:
            continue
        if field in ("handlers", "cases"):
            for clause in value:
                yield clause.body
        else:
            yield value


def substatements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements directly under the node, from all of its blocks."""
    for block in blocks(node):
        yield from block


def last_line_of_head(node: ast.stmt) -> int:
    first_block = next(blocks(node), None)
    if first_block:
        return max(node.lineno, first_block[0].lineno - 1)
    return node.end_lineno or node.lineno


def statements(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield every statement under the node, in the order of the text."""
    for block in blocks(node):
        for statement in block:
            yield statement
            yield from statements(statement)


def own_nodes(node: ast.AST) -> list[ast.AST]:
    """Return the nodes of a statement's head. An f-string counts as one node, since Python 3.8 misplaces its parts."""
    found: list[ast.AST] = []
    for field in node._fields:
        children: Any = getattr(node, field, None)
        if type(children) is not list:
            children = (children,)
        elif field in BLOCKS:
            continue
        for child in children:
            if isinstance(child, ast.AST) and field != "ctx":
                found.append(child)
                if not isinstance(child, _LEAVES):
                    found += own_nodes(child)
    return found


def parameters(node: ast.arguments) -> list[ast.arg]:
    return [arg for arg in (*node.posonlyargs, *node.args, node.vararg, *node.kwonlyargs, node.kwarg) if arg]


def items(node: ast.AST) -> list[Any] | None:
    """Return the items between the node's brackets, or None if it has no brackets. Of `key=value`, return the value."""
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
    name = node.arg if isinstance(node, ast.arg) else getattr(node, "id", None)
    return name in (SIGIL, SIGIL * 2)


def string_of(node: object) -> str | None:
    """Return the value of a string constant, or None for any other node."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    return None


def is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and string_of(node.value) is not None


def identifiers(node: ast.AST) -> list[str]:
    """Return the names that this node itself spells, without those of its children."""
    for field in node._fields:
        if field in ("id", "attr", "arg", "name"):
            value = getattr(node, field)
            return [value] if isinstance(value, str) else []
    return []


def plain_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Return the variables among these nodes. Attributes and keywords do not count."""
    return {node.id for node in nodes if isinstance(node, ast.Name)}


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
