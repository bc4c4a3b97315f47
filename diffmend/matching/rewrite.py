"""Turns one match of a hunk into edits of the file's text.

There is one function for each kind of `Change`. Each touches as little text as it can, so that the user's comments
stay, and so that two patches can edit neighbouring code.
"""

from __future__ import annotations

import ast
from os.path import commonprefix
from typing import Any

from diffmend.matching.brackets import edit_items
from diffmend.matching.matcher import Found
from diffmend.matching.render import parenthesized, render
from diffmend.patchfile import Change, CodeVariant
from diffmend.syntax.edits import BEFORE, Edit
from diffmend.syntax.lexer import code_tokens
from diffmend.syntax.nodes import is_docstring
from diffmend.syntax.source import Source


def edits_for(source: Source, variant: CodeVariant, found: Found) -> list[Edit]:
    edits = []
    for change in variant.changes:
        edits += _EDITORS[change.kind](source, change, found)
    return edits


def insert_before(source: Source, node: ast.stmt, code: str, rank: int = BEFORE) -> Edit:
    """Put rendered code above a statement, and above the comments that belong to it."""
    indent = source.indent(_own_lines(source, node)[0])
    at = start_of(source, node)
    return Edit(at, at, _indented(indent, code) + source.eol, rank)


def start_of(source: Source, node: ast.stmt) -> int:
    """Return the offset of a statement's first line, or of the comments that belong to it."""
    return source.starts[_comment_start(source, node) - 1]


def _comment_start(source: Source, node: ast.stmt) -> int:
    """Return the first line of the comment right above a statement, or else the statement's own."""
    first, _ = _own_lines(source, node)
    indent = source.indent(first)
    # The top two lines may name the interpreter or the encoding, and a line with quotes may end a string.
    while (
        first > 3
        and source.line(first - 1).startswith(indent + "#")
        and not source.line(first - 1).endswith(("'''", '"""'))
    ):
        first -= 1
    return first


def insert_after(source: Source, node: ast.stmt, code: str) -> Edit:
    first, last = _own_lines(source, node)
    indent, at = source.indent(first), source.starts[last]
    code = _indented(indent, code)
    has_line_end = source.text[at - 1] in "\r\n"  # the file's last line may lack one
    text = code + source.eol if has_line_end else source.eol + code
    return Edit(at, at, text, rank=-1 - len(indent))


def _indented(indent: str, code: str) -> str:
    return code if code[:1] in "\r\n" else indent + code


def _own_lines(source: Source, node: ast.stmt) -> tuple[int, int]:
    """Return the first and last line of a statement. Raise Conflict if it shares them with another."""
    start, end = source.span(node)
    first, last = source.line_at(start), source.line_at(end - 1)
    left, right = source.text[source.starts[first - 1] : start], source.text[end : source.starts[last]]
    if left.strip() or right.strip(" \t;").strip()[:1] not in ("", "#"):
        raise source.conflict(first, "this statement shares its line with other code; give it a line of its own")
    if source.text.startswith("elif", start) and isinstance(node, ast.If):
        raise source.conflict(first, "the patch expects an `if` here, not an `elif`")
    return first, last


def _statements(source: Source, change: Change, found: Found) -> list[Edit]:
    if not change.removed:
        return [_insert(source, change, found)]
    node, *others = [found[each] for each in change.removed]
    first, last = _own_lines(source, node)
    end = source.span(node)[1]
    if change.with_comment_above:
        first = _comment_start(source, node)
    if change.with_comment_beside:
        end = source.starts[last - 1] + len(source.line(last))
    if change.added:
        indent = source.indent(first)
        code = _indented(indent, render(source, change.template, found, indent))
        edits = [Edit(source.starts[first - 1], end, code)]
    else:
        edits = [_delete(source, node, first, end)]
    for node in others:
        first, _ = _own_lines(source, node)
        while not source.line(first - 1).strip():  # the blank lines between removed statements go too
            first -= 1
        edits.append(_delete(source, node, first, source.span(node)[1]))
    return edits


def _delete(source: Source, node: ast.stmt, first_line: int, end: int) -> Edit:
    """Delete a statement's lines from `first_line` on. A comment after the offset `end` stays, on a line of its own."""
    line_end = source.starts[_own_lines(source, node)[1]]
    comment = source.text.find("#", end, line_end)
    if comment >= 0:
        return Edit(source.span(node)[0], comment, "")
    return Edit(source.starts[first_line - 1], line_end, "")


def _insert(source: Source, change: Change, found: Found) -> Edit:
    node, after = found[change.anchor], change.side == "after"
    if change.side == "end":
        node, after = node.body[-1], True
    elif change.side == "start":
        node, after = node.body[0], is_docstring(node.body[0])
    code = render(source, change.template, found, source.indent(node.lineno))
    return insert_after(source, node, code) if after else insert_before(source, node, code)


def _expression(source: Source, change: Change, found: Found) -> list[Edit]:
    old: Any = found[change.removed[0]]
    new = change.added[0]
    start, end = source.span(old)
    text = render(source, change.template, found, source.indent(old.lineno))
    has_same_precedence = type(new) is type(old) and type(getattr(new, "op", None)) is type(getattr(old, "op", None))
    if isinstance(old, ast.GeneratorExp):
        text = f"({text})"  # as a call's only argument, a generator's span takes in the call's parentheses
    elif not has_same_precedence:
        text = parenthesized(
            new, text, source.text[max(0, start - 200) : start], source.text[end : source.starts[old.end_lineno]]
        )
    # What old and new code begin and end with is not touched, so that another patch may edit it.
    head = tail = 0
    if "\n" not in source.text[start:end] + text:
        head = len(commonprefix([source.text[start:end], text]))
        tail = len(commonprefix([source.text[start + head : end][::-1], text[head:][::-1]]))
    return [Edit(start + head, end - tail, text[head : len(text) - tail])]


def _header(source: Source, change: Change, found: Found) -> list[Edit]:
    node = found[change.removed[0]]
    start, body = source.span(node)[0], source.span(node.body[0])[0]
    colons = [token for token in code_tokens(source.text[start:body]) if token.text == ":"]
    end = start + colons[-1].end
    if source.text.startswith("elif", start):
        start += len("el")
    return [Edit(start, end, render(source, change.template, found, source.indent(node.lineno)))]


_EDITORS = {"statements": _statements, "expression": _expression, "header": _header, "items": edit_items}
