"""A patched text without the functions that no hunk can be about. Checking it takes half as long as checking the whole."""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import Iterable, NamedTuple

from diffmend.shape import Shape
from diffmend.source import NEWLINE, Source
from diffmend.syntax import is_gap


class Function(NamedTuple):
    owner: str  # the name of its class, if it has one
    head: str
    body: str
    indent: str


def functions_of(source: Source) -> list[Function]:
    """The longer ones at the top level and in its classes, if the source is parsed at all."""
    found = []
    for outer in source.tree.body if "tree" in vars(source) else ():
        owner, nodes = (outer.name, outer.body) if isinstance(outer, ast.ClassDef) else ("", [outer])
        for node in nodes:
            if isinstance(node, ast.FunctionDef) and (node.end_lineno or 0) > node.lineno + 8:
                first = node.body[0]
                indent = source.indent(first.lineno)
                if len(indent) == first.col_offset and not getattr(first, "decorator_list", None):
                    head = source.lines(node.lineno, first.lineno - 1)
                    found.append(Function(owner, head, source.lines(first.lineno, node.end_lineno or 0), indent))
    # Twins could not be told apart in the patched text.
    counts = Counter((function.head, function.body) for function in found)
    return [function for function in found if counts[function.head, function.body] == 1]


def outline(text: str, functions: Iterable[Function], shapes: list[Shape]) -> str:
    """Every line keeps its number. A function that was edited no longer stands in the text as it was, so it stays."""
    for owner, head, body, indent in functions:
        whole = head + body
        if text.count(whole) == 1 and not any(_may_concern(shape, owner, whole) for shape in shapes):
            text = text.replace(whole, f"{head}{indent}pass{''.join(NEWLINE.findall(body))}")
    return text


def _may_concern(shape: Shape, owner: str, text: str) -> bool:
    if shape.scope:
        name = shape.scope.rpartition(".")[2]
        return name == owner or (name in text and bool(re.search(rf"(?:def|class)\s+{name}\b", text)))
    return any(
        (owner and isinstance(statement, ast.ClassDef)) or all(word in text for word in pattern.own_words[statement])
        for pattern in (shape.before, shape.after)
        for statement in pattern.tree.body
        if not is_gap(statement)
    )
