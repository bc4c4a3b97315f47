"""Changes to upstream's text, which find their place by a short anchor so that no line of upstream's stands here.

Each function returns a change: a function from text to text. An anchor is a part of a statement, or of a block's head.
It means the first such statement, or with `nth` a later one, or with -1 the last.
"""

import ast
from textwrap import dedent

MINE = "  # mine"


def statement(text, anchor, nth=0):
    rows, found = text.split("\n"), []
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.stmt):
            last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno
            code = [row for row in rows[node.lineno - 1 : last] if not row.lstrip().startswith("#")]
            if anchor in "".join(code):
                found.append(node)
    if not -len(found) <= nth < len(found):
        raise LookupError(f"upstream's file has {len(found)} statements with `{anchor}`")
    return sorted(found, key=lambda node: node.lineno)[nth]


def _spliced(text, start, end, column, lines):
    rows, new = text.split("\n"), []
    for block in lines:
        block = dedent(block) if block.startswith("\n") else block  # a text in triple quotes
        new += [" " * column + line + MINE for line in block.split("\n") if line.strip()]
    return "\n".join([*rows[:start], *new, *rows[end:]])


def inserted(text, node, *lines):
    return _spliced(text, node.end_lineno, node.end_lineno, node.col_offset, lines)


def below(anchor, *lines, nth=0):
    return lambda text: inserted(text, statement(text, anchor, nth), *lines)


def above(anchor, *lines, nth=0):
    def change(text):
        node = statement(text, anchor, nth)
        start = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())]) - 1
        return _spliced(text, start, start, node.col_offset, lines)

    return change


def instead(anchor, *lines, nth=0):
    """Without lines, the statement is deleted. In a line, `{old}` stands for it."""

    def change(text):
        node = statement(text, anchor, nth)
        new = []
        for line in lines:
            indent, found, _ = line.partition("{old}")
            new.append("\n".join(indent + row for row in _own_text(text, node).split("\n")) if found else line)
        return _spliced(text, node.lineno - 1, node.end_lineno, node.col_offset, new)

    return change


def under(head, anchor, nth=0):
    """Puts the statement into a new block."""
    return instead(anchor, head, "    {old}", nth=nth)


def within(anchor, old, new, nth=0):
    """Swaps a piece of one statement, or of a whole block."""

    def change(text):
        node, rows = statement(text, anchor, nth), text.split("\n")
        own = "\n".join(rows[node.lineno - 1 : node.end_lineno])
        return "\n".join([*rows[: node.lineno - 1], swap(old, new)(own), *rows[node.end_lineno :]])

    return change


def swap(old, new):
    """In every line."""

    def change(text):
        if old not in text:
            raise LookupError(f"upstream's file has no `{old}`")
        return "\n".join(row.replace(old, new) + MINE if old in row else row for row in text.split("\n"))

    return change


def _own_text(text, node):
    return dedent("\n".join(text.split("\n")[node.lineno - 1 : node.end_lineno]))
