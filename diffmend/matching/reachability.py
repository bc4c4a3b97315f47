"""Checks that new code would run where it stands: something calls its function, and its names have values by then."""

from __future__ import annotations

import ast

from diffmend.matching.placed import PlacedChange
from diffmend.matching.values import effect_at, words_in
from diffmend.syntax.nodes import FUNCTIONS, statements
from diffmend.syntax.scopes import Place, Scope, top_level
from diffmend.syntax.source import Source


def name_if_all_unused(source: Source, changes: list[PlacedChange]) -> str:
    """In a program, a fault in code that nothing uses is no fault. Return that code's name, or an empty string.

    A parser that nothing calls is an exception: the flags then come from elsewhere, and still meet the fault.
    """
    unused = [unused_around(source, change.scope) for change in changes]
    for scope in unused:
        if not scope or any("add_argument" in place.head for place in scope.places):
            return ""
    return unused[0].own_name if unused and unused[0] else ""


def refuse_unused_code(source: Source, changes: list[PlacedChange]) -> None:
    """Whatever replaced the unused code gets no fix, so the rest of the fix would go in without that part."""
    for change in changes:
        scope = unused_around(source, change.scope)
        if scope:
            message = f"the fix changes `{scope.own_name}`, which nothing in this script uses"
            raise source.conflict(scope.line, message)


def unused_around(source: Source, scope: Scope) -> Scope | None:
    """Return the outermost function or class around this scope that nothing uses.

    A file without a `main` is a module, whose functions other files may call.
    """
    if "main" not in top_level(source).bound:
        return None
    used = _used_scopes(source)
    if scope in used:
        return None
    while scope.parent and scope.parent not in used:
        scope = scope.parent
    return scope


def _used_scopes(source: Source) -> set[Scope]:
    """Return the scopes that the top level and `main` mention by name, those that these mention, and so on."""
    used: set[Scope] = source.memo.setdefault(_used_scopes, set())
    if used:
        return used
    scopes = list(top_level(source).walk())
    names = {"main"}
    waiting = scopes[:1]
    while waiting:
        used.update(waiting)
        for scope in waiting:
            for place in scope.places:
                names |= words_in(place.node)
        waiting = [scope for scope in scopes if scope not in used and scope.parent in used and _is_used(scope, names)]
    return used


def _is_used(scope: Scope, names: set[str]) -> bool:
    """A method is used with its class, and a decorated function by its decorator."""
    is_method = scope.parent is not None and isinstance(scope.parent.node, ast.ClassDef)
    return is_method or bool(getattr(scope.node, "decorator_list", None)) or scope.own_name in names


def refuse_unbound_names(changes: list[PlacedChange]) -> None:
    """A name that a function sets or imports anywhere is a local in all of it, and has no value above that line."""
    provided: set[str] = set()  # by the fix itself
    for change in changes:
        provided.update(value[0] for value in change.outputs if len(value) == 1)
    for change in changes:
        if isinstance(change.scope.node, FUNCTIONS):
            for name in sorted((change.new_names & change.scope.bound) - provided):
                _refuse_unbound(change, name)


def _refuse_unbound(change: PlacedChange, name: str) -> None:
    scope, source = change.scope, change.scope.source
    first_below = (change.node.end_lineno or 0) + 1 if change.is_after else change.node.lineno
    setters = [place for place in scope.places if name in place.head and _sets(source, place.node, name)]
    above = [place for place in setters if place.node.lineno < first_below and _may_reach(place, change)]
    if above and isinstance(above[-1].node, ast.Delete):
        raise source.conflict(above[-1].node.lineno, f"the fix reads `{name}` further down, and this line deletes it")
    if setters and not above and name not in scope.parameters:
        advice = "move it to the top of the function, or take it out"
        raise source.conflict(
            setters[0].node.lineno,
            f"this line makes `{name}` a local that has no value yet where the fix reads it; {advice}",
        )


def _sets(source: Source, node: ast.stmt, name: str) -> bool:
    if isinstance(node, (ast.Global, ast.Nonlocal)):
        return name in node.names
    return (name,) in effect_at(source, node).sets


def _may_reach(place: Place, change: PlacedChange) -> bool:
    """An import serves the lines below it in its own block. One in another block may not have run."""
    if not isinstance(place.node, (ast.Import, ast.ImportFrom)):
        return True
    return any(change.node is node or change.node in statements(node) for node in place.block)
