"""A patched text without the functions that no hunk can be about. Checking it takes half as long as checking the whole."""

from __future__ import annotations

import ast
import re
from typing import Iterable, NamedTuple

from diffmend.shape import Shape
from diffmend.source import NEWLINE, Source
from diffmend.syntax import is_gap


class Function(NamedTuple):
    head: str
    body: str
    indent: str


def functions_of(source: Source) -> list[Function]:
    """The long ones at the top level, if the source is parsed at all."""
    found = []
    for node in source.tree.body if "tree" in vars(source) else ():
        if isinstance(node, ast.FunctionDef) and (node.end_lineno or 0) > node.lineno + 20:
            first = node.body[0]
            indent = source.indent(first.lineno)
            if len(indent) == first.col_offset and not getattr(first, "decorator_list", None):
                body = source.lines(first.lineno, node.end_lineno or 0)
                found.append(Function(source.lines(node.lineno, first.lineno - 1), body, indent))
    return found


def outline(text: str, functions: Iterable[Function], shapes: list[Shape]) -> str:
    """Every line keeps its number. A function that was edited no longer stands in the text as it was, so it stays."""
    for head, body, indent in functions:
        whole = head + body
        if text.count(whole) == 1 and not any(_may_concern(shape, whole) for shape in shapes):
            text = text.replace(whole, f"{head}{indent}pass{''.join(NEWLINE.findall(body))}")
    return text


def _may_concern(shape: Shape, text: str) -> bool:
    if shape.scope:
        return bool(re.search(rf"(?:def|class)\s+{shape.scope.rpartition('.')[2]}\b", text))
    return any(
        all(word in text for word in pattern.own_words[statement])
        for pattern in (shape.before, shape.after)
        for statement in pattern.tree.body
        if not is_gap(statement)
    )
