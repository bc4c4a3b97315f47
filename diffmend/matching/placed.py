"""Describes what each change of a patch does at its place in a file: which values it reads, and which it changes.

`flow.py` starts from these descriptions, to find the statements that the fix depends on.
"""

from __future__ import annotations

import ast
from typing import Any, Collection, NamedTuple

from diffmend.matching.matcher import Found, Match
from diffmend.matching.sites import Site, changes_at
from diffmend.matching.values import FLAGS, Effect, Value, effect_of, value_of, variables_of, word_of
from diffmend.patchfile import Change
from diffmend.syntax.nodes import FUNCTIONS, LOOPS, SIGIL, own_nodes, plain_names, statements
from diffmend.syntax.scopes import Scope


class PlacedChange(NamedTuple):
    scope: Scope
    node: ast.stmt  # the statement that is changed, or that new ones stand beside
    around: list[ast.stmt]  # the statements whose blocks hold it, outermost first
    is_insertion: bool
    is_after: bool  # whether the new code runs after that statement
    is_partial: bool  # whether it changes only a part of that statement
    inputs: set[Value]  # what the new code relies on
    outputs: set[Value]  # what the old or the new code sets or changes
    removed: list[Any]  # whole statements, or parts of `node` where a wildcard stands for code that goes
    carried: list[ast.AST]  # the parts of those that the new code keeps
    drops_wildcard: bool  # whether code goes that the hunk does not spell out
    governed: list[ast.stmt]  # those that hold a changed expression, or that new conditions or jumps may skip
    callees: set[str]  # the functions that the new code calls
    old_indexes: set[str]  # names by which only the old code looked things up
    fills_container: bool  # whether the old code changed a container in place
    new_names: set[str]  # those that the new code reads, and the old code did not
    heeds_conditions: bool = True  # whether it matters under which conditions the new code runs


def placed_changes(sites: list[Site], free: Collection[str] = ()) -> list[PlacedChange]:
    """`free` is what the patch's `Free:` lines name: values that the user's code may read and set at will."""
    found = []
    for _, match, change in changes_at(sites):
        found.append(_without_free_values(_placed(change, match), _free_words(free, match.found)))
    return found


def old_effect(change: Change, found: Found) -> Effect:
    """Return the effect of the file's code that the change removes."""
    return effect_of(_with_blocks(change, [found[node] for node in change.removed]))


def new_effect(change: Change, found: Found) -> Effect:
    """Return the effect of the code that the change adds."""
    return effect_of(_with_blocks(change, change.added), found)


def _with_blocks(change: Change, nodes: list[Any]) -> list[Any]:
    """A whole statement goes or comes with all that stands under it."""
    found = list(nodes)
    if change.kind == "statements":
        for node in nodes:
            found += statements(node)
    return found


def _nodes_of(change: Change, node: ast.AST) -> list[Any]:
    """Return all nodes within one that the change removes or adds. A changed head leaves its block alone."""
    return own_nodes(node) if change.kind == "header" else list(ast.walk(node))


def _free_words(free: Collection[str], found: Found) -> set[str]:
    words = set()
    for word in free:
        bound = found.get(word.replace("$", SIGIL), word)
        words.add(bound if isinstance(bound, str) else word_of(value_of(bound) or ("",)))
    return words


def _without_free_values(placed: PlacedChange, words: set[str]) -> PlacedChange:
    placed = placed._replace(heeds_conditions="if" not in words)
    if "*" in words:
        return placed._replace(inputs=set(), outputs=set(), governed=[], callees=set())
    inputs = {value for value in placed.inputs if word_of(value) not in words}
    outputs = {value for value in placed.outputs if word_of(value) not in words}
    if placed.outputs and not outputs:  # all that it changes is free
        placed = placed._replace(governed=[])
    return placed._replace(inputs=inputs, outputs=outputs, callees=placed.callees - words)


def _placed(change: Change, match: Match) -> PlacedChange:
    found = match.found
    node, is_after = _statement_of(change, match)
    scope = match.scope.innermost(node.lineno)
    if scope.node is node and scope.parent:  # a `def` is a statement of the scope around it
        scope = scope.parent
    around = [place.node for place in scope.places if place.node.lineno < node.lineno <= (place.node.end_lineno or 0)]

    old, new = old_effect(change, found), new_effect(change, found)
    outputs = old.written | new.written
    if change.kind in ("expression", "items") and not isinstance(node, FUNCTIONS):
        outputs |= effect_of([node]).written
    # Whoever has set a key or an attribute before means something by it, so the fix relies on that too.
    inputs = new.reads | {value for value in outputs if len(value) > 1 and value[0] != FLAGS}
    # To read a tensor's shape is to rely on the tensor.
    inputs |= {value[:-1] for value in inputs if value[-1] in (".shape", ".ndim")}

    new_nodes = _all_nodes(change, change.added)
    carried = []
    for each in new_nodes:
        if isinstance(each, ast.Name) and isinstance(found.get(each.id), ast.AST):
            carried.append(found[each.id])
    is_whole = change.kind == "statements"
    removed = [found[each] for each in change.removed]
    return PlacedChange(
        scope=scope,
        node=node,
        around=around,
        is_insertion=is_whole and not removed,
        is_after=is_after,
        is_partial=not is_whole,
        inputs=inputs,
        outputs=outputs,
        removed=removed if is_whole or _drops_wildcard(change) else [],
        carried=carried,
        drops_wildcard=_drops_wildcard(change),
        governed=_governed(change, node, is_after, around),
        callees=_callees(change, found, carried),
        old_indexes=old.indexes - variables_of(new.reads) - effect_of(carried).indexes,
        fills_container=bool(old.changes),
        new_names=variables_of(new.reads) - variables_of(old.reads),
    )


def _all_nodes(change: Change, side: list[Any]) -> list[Any]:
    nodes = []
    for node in side:
        nodes += _nodes_of(change, node)
    return nodes


def _drops_wildcard(change: Change) -> bool:
    """Whether the old code has a wildcard that the new code lacks, so that whatever it matched is lost."""
    lost = plain_names(_all_nodes(change, change.removed)) - plain_names(_all_nodes(change, change.added))
    return any(name.startswith(SIGIL) for name in lost)


def _governed(change: Change, node: ast.stmt, is_after: bool, around: list[ast.stmt]) -> list[ast.stmt]:
    loops = [each for each in around if isinstance(each, LOOPS)]
    if loops and any(isinstance(each, (ast.Continue, ast.Break)) for each in _all_nodes(change, change.added)):
        first_skipped = node.lineno + 1 if is_after else node.lineno
        return [each for each in statements(loops[-1]) if each.lineno >= first_skipped]
    if change.kind == "expression" and not isinstance(node, FUNCTIONS):
        return [node]
    if change.kind == "header" and isinstance(node, (ast.If, ast.While)):
        return list(statements(node))
    return []


def _callees(change: Change, found: Found, carried: list[ast.AST]) -> set[str]:
    nodes = [*_all_nodes(change, change.added), found.get(change.owner)]
    for each in carried:
        nodes += ast.walk(each)
    callees = set()
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            name = found.get(node.func.id, node.func.id)
            if isinstance(name, str):
                callees.add(name)
    return callees


def _statement_of(change: Change, match: Match) -> tuple[ast.stmt, bool]:
    """Return the file's statement at which the change is made, and whether the new code runs after it."""
    node = match.found[change.removed[0] if change.removed else change.owner or change.anchor]
    if change.kind == "statements" and not change.removed:
        if change.side == "start":
            return node.body[0], False
        if change.side == "end":
            return node.body[-1], True
        return node, change.side == "after"
    if isinstance(node, ast.stmt):
        return node, False
    inner = match.scope.innermost(node.lineno)
    # A default value stands in its function's lines, but belongs to the `def` in the scope around it.
    for scope in filter(None, [inner, inner.parent]):
        for place in reversed(scope.places):
            if place.node.lineno <= node.lineno and node in own_nodes(place.node):
                return place.node, False
    raise AssertionError("a matched expression lies in no statement")
