"""Computes the marks of a file's statements, by which `scan` tells that a copy lacks one of upstream's own fixes.

A mark is a digest, so the repository holds none of upstream's code. Each statement has four, from the one that survives
most edits around it to the one that survives the fewest: of its head alone, within its function, under its enclosing
statement, and after the statement above it. A fix that changes a line takes away the first of these, one that indents
it the third, and one that adds a line the fourth.
"""

from __future__ import annotations

import ast
import hashlib
from typing import NamedTuple

from diffmend.matching.fingerprint import head_digest
from diffmend.matching.logs import is_log
from diffmend.syntax.nodes import DEFINITIONS, blocks, is_docstring

_DIGITS = 8
ALONE, IN_FUNCTION, UNDER, AFTER = range(4)


class Marked(NamedTuple):
    node: ast.stmt
    depth: int
    block: int  # 0 for the body of the statement around it, and more for its `else` and the like
    marks: tuple[str, str, str, str]


def marked_statements(tree: ast.AST) -> list[Marked]:
    """Return every statement but the docstrings, in the order of the text."""
    found: list[Marked] = []
    _walk(tree, "", 0, (), found)
    return found


def function_digest(function: ast.AST) -> str:
    """Layout, comments and log lines do not count."""
    return _mark([each.marks[UNDER] for each in marked_statements(function) if not is_log(each.node)])


def _walk(parent: ast.AST, parent_head: str, depth: int, definitions: tuple[str, ...], found: list[Marked]) -> None:
    for number, block in enumerate(blocks(parent)):
        for node in block:
            if is_docstring(node):
                continue
            head = head_digest(node)[:_DIGITS]
            above = (found[-1].marks[ALONE], found[-1].depth - depth) if found else ()
            marks = (head, _mark(head, definitions), _mark(head, definitions, parent_head, number), _mark(head, above))
            found.append(Marked(node, depth, number, marks))
            inner = (*definitions, node.name) if isinstance(node, DEFINITIONS) else definitions
            _walk(node, head, depth + 1, inner, found)


def _mark(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:_DIGITS]
