"""Checks a file after it has been rewritten, by a fix or by a revert.

Two faults compile, and would only show in the middle of a run: a changed call that the file's own function does not
accept, and a use of something whose definition has gone.
"""

from __future__ import annotations

import ast
from bisect import bisect_left
from typing import Any, Callable, Iterator, NamedTuple

from diffmend.matching.misses import spelling
from diffmend.matching.values import effect_at, mentions
from diffmend.matching.vouching import is_vouched_for
from diffmend.syntax.nodes import FUNCTIONS
from diffmend.syntax.scopes import Scope, named, top_level
from diffmend.syntax.source import Source


class Use(NamedTuple):
    word: str  # a name, flag, attribute or key
    is_plain_name: bool
    line: int
    statement: str  # for a message


def call_that_fails(source: Source, lines: list[int]) -> tuple[ast.Call, str] | None:
    """Return a call on these sorted lines that a function of this file would refuse, and the reason."""
    for call in _calls_at(source.tree, lines):
        name = call.func.id
        callees = named(source, name)
        if len(callees) != 1:
            continue
        problem = _wrong_arguments(call, callees[0])
        if problem and top_level(source).innermost(call.lineno).binding(name) is callees[0].parent:
            return call, f"this file's `{name}` {problem}"
    return None


def use_without_definition(old: Source, new: Source, is_harmless: Callable[[Use], bool]) -> Use | None:
    """Return a use, in the new text, of something that only the old text defines."""
    for find, is_plain_name in ((_lost_names, True), (_lost_attributes, False)):
        for word, node in find(old, new):
            use = Use(word, is_plain_name, node.lineno, spelling(new, node))
            if not is_vouched_for(new, node) and not is_harmless(use):
                return use
    return None


def _calls_at(node: ast.AST, lines: list[int]) -> Iterator[Any]:
    """Yield the calls of plain names that touch these lines. Subtrees that touch none are not entered."""
    for child in ast.iter_child_nodes(node):
        first, last = getattr(child, "lineno", 0), getattr(child, "end_lineno", 0)
        next_line = bisect_left(lines, first)
        if not first or (next_line < len(lines) and lines[next_line] <= last):
            if isinstance(child, ast.Call) and isinstance(child.func, ast.Name):
                yield child
            yield from _calls_at(child, lines)


def _signature(callee: Scope) -> tuple[list[str], ast.arguments] | None:
    """Return the parameters that a caller fills by position, and all of them. A decorator may change both."""
    function: Any = callee.node
    is_class = isinstance(function, ast.ClassDef)
    if is_class and not function.decorator_list:
        function = next((node for node in callee.body if getattr(node, "name", "") == "__init__"), None)
    if not isinstance(function, FUNCTIONS) or function.decorator_list:
        return None
    positional = [parameter.arg for parameter in (*function.args.posonlyargs, *function.args.args)]
    return positional[1:] if is_class else positional, function.args


def _wrong_arguments(call: ast.Call, callee: Scope) -> str:
    """Return why Python would refuse this call, or an empty string."""
    signature = _signature(callee)
    if not signature:
        return ""
    positional, takes = signature
    keywords = [keyword.arg for keyword in call.keywords if keyword.arg]
    keyword_only = [parameter.arg for parameter in takes.kwonlyargs]
    for keyword in keywords:
        if not takes.kwarg and keyword not in positional + keyword_only:
            return f"takes no `{keyword}`"
    if any(isinstance(argument, ast.Starred) for argument in call.args):
        return ""
    if len(call.args) > len(positional) and not takes.vararg:
        return f"takes at most {len(positional)} arguments by position"
    for name in positional[: len(call.args)]:
        if name in keywords:
            return f"would get `{name}` twice"
    if len(keywords) < len(call.keywords):  # `**options` may bring anything
        return ""
    required = positional[len(call.args) : len(positional) - len(takes.defaults)]
    required += [name for name, default in zip(keyword_only, takes.kw_defaults) if default is None]
    for name in required:
        if name not in keywords:
            return f"also needs `{name}`"
    return ""


def _lost_names(old: Source, new: Source) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each variable that a scope no longer binds, with each statement that still mentions it."""
    old_scopes: dict[str, list[Scope]] = {}  # several may have one name
    for scope in top_level(old).walk():
        old_scopes.setdefault(scope.name, []).append(scope)
    for scope in top_level(new).walk():
        if not old_scopes.get(scope.name):
            continue
        before = old_scopes[scope.name].pop(0)
        if scope.parent and before.text == scope.text:
            continue
        for name in sorted(before.bound - scope.bound):
            for inner, place in scope.walk_places():
                if mentions(new, place, (name,)) and inner.binding(name) is scope.binding(name):
                    yield name, place.node


def _lost_attributes(old: Source, new: Source) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each attribute, flag or key that nothing sets any more, with each statement that still reads it."""
    new_lines = set(new.text.splitlines())
    parts: set[str] = set()  # those that the changed statements used to set
    for _, place in top_level(old).walk_places():
        if not new_lines.issuperset(place.head.splitlines()):
            parts.update(value[-1] for value in effect_at(old, place.node).sets if len(value) > 1)
    for part in sorted(parts):
        word = part.strip(".[]")
        readers = []
        for _, place in top_level(new).walk_places():
            if word not in place.head.replace("-", "_"):
                continue
            effect = effect_at(new, place.node)
            if any(value[-1] == part for value in effect.sets):
                break  # it still has a definition
            if any(part in value for value in effect.reads):
                readers.append((word, place.node))
        else:
            yield from readers
