"""Adds, replaces and removes the items of a call, a signature, a list or a dict, and keeps its layout.

Where each item has a line of its own, a new item gets one too. The syntax tree does not say where commas and
parentheses stand, so this module finds the items' text with the lexer.
"""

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
    opening = _opening_bracket(source, owner)
    present = _items_after(source, opening, owner)
    if change.removed:
        gone = [_item_of(source, present, found[node]) for node in change.removed]
        if not change.added:
            return [_remove(source, item) for item in gone]
        first, *others = gone
        replacement = Edit(first.start, first.end, _new_items(source, change, found, first.start))
        return [*(_remove(source, item) for item in others), replacement]
    if not present:
        return [Edit(opening, opening, _new_items(source, change, found, opening))]
    if change.anchor:
        neighbour, goes_after = _item_of(source, present, found[change.anchor]), change.side == "after"
    elif change.side == "start":
        neighbour, goes_after = present[0], False
    else:
        ends_with_kwargs = isinstance(owner, FUNCTIONS) and owner.args.kwarg
        neighbour, goes_after = present[-1], not ends_with_kwargs
    return [_insert(source, _new_items(source, change, found, neighbour.start), neighbour, goes_after)]


def _item_of(source: Source, present: list[_Item], node: ast.AST) -> _Item:
    end = source.span(node)[1]
    return next(item for item in present if item.start < end <= item.end)


def _insert(source: Source, text: str, neighbour: _Item, goes_after: bool) -> Edit:
    if _has_own_lines(source, neighbour):
        first, last = source.line_at(neighbour.start), source.line_at(neighbour.comma - 1)
        at = source.starts[last] if goes_after else source.starts[first - 1]
        return Edit(at, at, f"{source.indent(first)}{text},{source.eol}")
    if goes_after:
        return Edit(neighbour.end, neighbour.end, f", {text}")
    return Edit(neighbour.start, neighbour.start, f"{text}, ")


def _new_items(source: Source, change: Change, found: Found, offset: int) -> str:
    return render(source, change.template, found, source.indent(source.line_at(offset)))


def _remove(source: Source, item: _Item) -> Edit:
    if _has_own_lines(source, item):
        return Edit(source.starts[source.line_at(item.start) - 1], source.starts[source.line_at(item.comma - 1)], "")
    end = item.comma or item.end
    if source.text[end] == " ":
        end += 1
    return Edit(item.start, end, "")


def _has_own_lines(source: Source, item: _Item) -> bool:
    if not item.comma:
        return False
    left = source.text[source.starts[source.line_at(item.start) - 1] : item.start]
    right = source.text[item.comma : source.starts[source.line_at(item.comma - 1)]]
    return not left.strip() and right.strip()[:1] in ("", "#")


def _opening_bracket(source: Source, owner: Any) -> int:
    """Return the offset after the bracket that opens the owner's items."""
    if isinstance(owner, ast.Tuple):
        outer = [token.text for token in code_tokens(source.text_of(owner)) if token.depth == 0]
        if outer != ["(", ")"]:
            raise source.conflict(owner.lineno, "put this tuple in parentheses, so that its items can be edited")
    if isinstance(owner, ast.Call):
        start = source.span(owner.func)[1]
    else:
        start = source.offset(owner.lineno, owner.col_offset)
    brackets = ("(",) if isinstance(owner, FUNCTIONS) else ("(", "[", "{")  # `def f[T](x)` has another one first
    bracket = next(token for token in code_tokens(source.text, start) if token.text in brackets)
    if isinstance(owner, ast.Call) and any(source.span(node)[0] == bracket.start for node in items(owner) or []):
        raise source.conflict(
            owner.lineno, "put this generator in parentheses of its own, so that the call can be edited"
        )
    return bracket.end


def _items_after(source: Source, opening: int, owner: Any) -> list[_Item]:
    """Return the items with their keywords, defaults and parentheses."""
    nodes = items(owner) or []
    if isinstance(owner, FUNCTIONS):
        nodes += [*owner.args.defaults, *owner.args.kw_defaults]
    # The commas of `lambda a, b: ...` stand in no bracket of their own, and separate no items.
    lambdas = [source.span(node) for node in nodes if isinstance(node, ast.Lambda)]
    found = []
    start = end = 0  # of the item that is being read; 0 between items
    for token in code_tokens(source.text, opening):
        if token.depth < 0:
            break
        if token.text == "," and token.depth == 0 and not any(left < token.start < right for left, right in lambdas):
            found.append(_Item(start, end, comma=token.end))
            start = 0
        else:
            start = start or token.start
            end = token.end
    if start:
        found.append(_Item(start, end, comma=0))
    return found
