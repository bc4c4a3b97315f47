"""What must hold of a file once it is rewritten: changed calls fit their functions, and nothing in use has gone."""

from __future__ import annotations

import ast
from bisect import bisect_left
from typing import Any, Callable, Iterator

from diffmend.matching.misses import spelling
from diffmend.matching.strangers import is_vouched_for
from diffmend.matching.values import effect_at, mentions
from diffmend.syntax.nodes import FUNCTIONS
from diffmend.syntax.scopes import Scope, named, top_level
from diffmend.syntax.source import Source


def unfit_call(source: Source, lines: list[int]) -> tuple[ast.Call, str] | None:
    """A call on these sorted lines that a function of this file would refuse, and why."""
    for call in _calls_at(source.tree, lines):
        name = call.func.id
        callees = named(source, name)
        problem = _misfit(call, callees[0]) if len(callees) == 1 else ""
        if problem and top_level(source).innermost(call.lineno).binding(name) is callees[0].parent:
            return call, f"this file's `{name}` {problem}"
    return None


def _calls_at(node: ast.AST, lines: list[int]) -> Iterator[Any]:
    for child in ast.iter_child_nodes(node):
        first, last = getattr(child, "lineno", 0), getattr(child, "end_lineno", 0)
        at = bisect_left(lines, first)
        if not first or (at < len(lines) and lines[at] <= last):
            if isinstance(child, ast.Call) and isinstance(child.func, ast.Name):
                yield child
            yield from _calls_at(child, lines)


def _misfit(call: ast.Call, callee: Scope) -> str:
    is_class = isinstance(callee.node, ast.ClassDef)
    node: Any = next((each for each in callee.body if getattr(each, "name", "") == "__init__"), None)
    node = node if is_class else callee.node
    if not isinstance(node, FUNCTIONS) or node.decorator_list or getattr(callee.node, "decorator_list", None):
        return ""
    takes = node.args
    positional = [each.arg for each in (*takes.posonlyargs, *takes.args)][is_class:]
    keywords = [word.arg for word in call.keywords]
    allowed = {None, *positional, *(each.arg for each in takes.kwonlyargs)}
    for keyword in keywords if not takes.kwarg else ():
        if keyword not in allowed:
            return f"takes no `{keyword}`"
    if any(isinstance(each, ast.Starred) for each in call.args):
        return ""
    if len(call.args) > len(positional) and not takes.vararg:
        return f"takes at most {len(positional)} arguments by position"
    for name in positional[: len(call.args)]:
        if name in keywords:
            return f"would get `{name}` twice"
    required = positional[len(call.args) : len(positional) - len(takes.defaults)]
    required += [each.arg for each, default in zip(takes.kwonlyargs, takes.kw_defaults) if default is None]
    return next((f"also needs `{name}`" for name in required if name not in keywords and None not in keywords), "")


def stranded(old: Source, new: Source, is_pardoned: Callable[[str, str, bool], bool]) -> tuple[str, int, str] | None:
    """A name, flag, attribute or key that only the old text defines, with the line and text of a statement that reads it.

    `is_pardoned` gets that word, the statement's first line, and whether the word is a plain name.
    """
    for word, node, is_name in _strays(old, new):
        if not is_vouched_for(new, node) and not is_pardoned(word, new.line(node.lineno), is_name):
            return word, node.lineno, spelling(new, node)
    return None


def _strays(old: Source, new: Source) -> Iterator[tuple[str, ast.stmt, bool]]:
    had: dict[str, list[Scope]] = {}
    for scope in top_level(old).walk():
        had.setdefault(scope.name, []).append(scope)
    scopes = list(top_level(new).walk())
    for scope in scopes:
        twin = had[scope.name].pop(0) if had.get(scope.name) else scope
        is_same = scope.parent and twin.text == scope.text
        for name in () if is_same else sorted(twin.bound - scope.bound):
            for inner in scope.walk():
                if inner.binding(name) is scope.binding(name):
                    yield from ((name, place.node, True) for place in inner.places if mentions(new, place, (name,)))
    new_lines = set(new.text.splitlines())
    changed = [place for scope in top_level(old).walk() for place in scope.places]
    changed = [place for place in changed if not new_lines.issuperset(place.head.splitlines())]
    for part in sorted(
        {part for place in changed for value in effect_at(old, place.node).sets for part in value[1:][-1:]}
    ):
        word = part.strip(".[]")
        nodes = [place.node for scope in scopes for place in scope.places if word in place.head.replace("-", "_")]
        if not any(value[-1] == part for node in nodes for value in effect_at(new, node).sets):
            yield from (
                (word, node, False) for node in nodes if any(part in value for value in effect_at(new, node).reads)
            )
