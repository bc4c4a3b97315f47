"""Adds, replaces and removes the items of a call, a signature, a list or a dict, in the layout that it has."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from diffmend.matching.matcher import Found
from diffmend.matching.render import render
from diffmend.patchfile import Change
from diffmend.syntax.edits import Edit
from diffmend.syntax.lexer import code_tokens
from diffmend.syntax.nodes import FUNCTIONS, items
from diffmend.syntax.source import Source


class _Item(NamedTuple):
    start: int
    end: int
    comma: int  # the offset after its comma, or 0


def edit_items(source: Source, change: Change, found: Found) -> list[Edit]:
    owner = found[change.owner]
    opening, present = _split(source, owner)

    def item_of(node: ast.AST) -> _Item:
        end = source.span(node)[1]
        return next(item for item in present if item.start < end <= item.end)

    if change.removed:
        gone = [item_of(found[node]) for node in change.removed]
        edits = [_remove(source, item) for item in gone[bool(change.added) :]]
        if change.added:
            edits.append(Edit(gone[0].start, gone[0].end, _new_items(source, change, found, gone[0])))
        return edits
    if not present:
        return [Edit(opening, opening, _new_items(source, change, found, _Item(opening, opening, 0)))]
    if change.anchor:
        item, after = item_of(found[change.anchor]), change.side == "after"
    elif change.side == "start":
        item, after = present[0], False
    else:
        item, after = present[-1], not (isinstance(owner, FUNCTIONS) and owner.args.kwarg)
    text = _new_items(source, change, found, item)
    if _has_own_lines(source, item):
        first, last = source.line_at(item.start), source.line_at(item.comma - 1)
        at = source.starts[last if after else first - 1]
        return [Edit(at, at, f"{source.indent(first)}{text},{source.eol}")]
    return [Edit(item.end, item.end, f", {text}") if after else Edit(item.start, item.start, f"{text}, ")]


def _new_items(source: Source, change: Change, found: Found, beside: _Item) -> str:
    return render(source, change.template, found, source.indent(source.line_at(beside.start)))


def _remove(source: Source, item: _Item) -> Edit:
    if _has_own_lines(source, item):
        return Edit(source.starts[source.line_at(item.start) - 1], source.starts[source.line_at(item.comma - 1)], "")
    end = item.comma or item.end
    return Edit(item.start, end + (source.text[end] == " "), "")


def _has_own_lines(source: Source, item: _Item) -> bool:
    if not item.comma:
        return False
    left = source.text[source.starts[source.line_at(item.start) - 1] : item.start]
    right = source.text[item.comma : source.starts[source.line_at(item.comma - 1)]]
    return not left.strip() and right.strip()[:1] in ("", "#")


def _split(source: Source, owner: Any) -> tuple[int, list[_Item]]:
    """The offset after the opening bracket, and the items with their keywords, defaults and parentheses."""
    nodes = items(owner) or []
    start = (
        source.span(owner.func)[1] if isinstance(owner, ast.Call) else source.offset(owner.lineno, owner.col_offset)
    )
    if isinstance(owner, ast.Tuple):
        outer = [token.text for token in code_tokens(source.text_of(owner)) if token.depth == 0]
        if outer != ["(", ")"]:
            raise source.conflict(owner.lineno, "put this tuple in parentheses, so that its items can be edited")
    opening = next(
        token
        for token in code_tokens(source.text, start)
        if token.text == "(" or (token.kind == "open" and not isinstance(owner, FUNCTIONS))
    )
    if isinstance(owner, ast.Call) and any(source.span(node)[0] == opening.start for node in nodes):
        raise source.conflict(
            owner.lineno, "put this generator in parentheses of its own, so that the call can be edited"
        )
    defaults = [*owner.args.defaults, *owner.args.kw_defaults] if isinstance(owner, FUNCTIONS) else []
    lambdas = [source.span(node) for node in (*nodes, *defaults) if isinstance(node, ast.Lambda)]
    found, first, last = [], 0, 0
    for token in code_tokens(source.text, opening.end):
        if token.depth < 0:
            break
        if token.text == "," and token.depth == 0 and not any(left < token.start < right for left, right in lambdas):
            found.append(_Item(first, last, token.end))
            first = 0
        else:
            first, last = first or token.start, token.end
    return opening.end, found + [_Item(first, last, 0)] * bool(first)
