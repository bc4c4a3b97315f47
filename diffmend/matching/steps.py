"""What one change of a hunk does at its place in a file: which values it relies on, and which it changes."""

from __future__ import annotations

import ast
from typing import Any, Collection, Iterator, NamedTuple

from diffmend.matching.matcher import Found, Match
from diffmend.matching.values import FLAGS, Effect, Value, effect_of, word_of
from diffmend.patchfile import Change, Shape
from diffmend.syntax.nodes import FUNCTIONS, LOOPS, SIGIL, own_nodes, statements
from diffmend.syntax.scopes import Scope


class Step(NamedTuple):
    scope: Scope
    node: ast.stmt  # the statement that is changed, or that new ones stand beside
    around: list[ast.stmt]  # the statements whose blocks hold it, outermost first
    is_insertion: bool
    is_after: bool  # whether the new code runs after that statement
    is_partial: bool  # whether it changes a part of that statement
    inputs: set[Value]
    outputs: set[Value]
    removed: list[Any]  # whole statements, or parts of `node` where a wildcard stands for code that goes
    carried: list[ast.AST]  # the parts of those that the new code keeps
    governed: list[ast.stmt]  # those that hold a changed expression, or that new conditions or jumps may skip
    callees: set[str]
    old_indexes: set[str]  # names by which only the old code looked things up
    fills: bool  # whether the old code changed a container in place
    new_names: set[str]  # those that the new code reads, and the old code did not
    heeds_conditions: bool = True  # whether it matters under which conditions the new code runs


def steps_of(shape: Shape, match: Match, free: Collection[str]) -> Iterator[Step]:
    """`free` names the values that the user's code may read and set at will."""
    bound = (match.found.get(word.replace("$", SIGIL), word) for word in free)
    words = {each if isinstance(each, str) else getattr(each, "attr", "") for each in bound}
    for change in shape.changes:
        step = _step(change, match)

        def watched(values: set[Value]) -> set[Value]:
            return {value for value in values if words.isdisjoint(["*", word_of(value)])}

        outputs = watched(step.outputs)
        is_free = "*" in words or (step.outputs and not outputs)
        yield step._replace(
            inputs=watched(step.inputs),
            outputs=outputs,
            governed=[] if is_free else step.governed,
            callees=set() if "*" in words else step.callees - words,
            heeds_conditions="if" not in words,
        )


def effects_of(change: Change, found: Found) -> tuple[Effect, Effect]:
    """Of the old code and of the new."""

    def with_blocks(nodes: list[Any]) -> list[Any]:
        return [*nodes, *(each for node in nodes if change.kind == "statements" for each in statements(node))]

    removed = [found[node] for node in change.removed]
    return effect_of(with_blocks(removed)), effect_of(with_blocks(change.added), found)


def _step(change: Change, match: Match) -> Step:
    found = match.found
    removed = [found[node] for node in change.removed]
    node, is_after = _place(change, match)
    scope = match.scope.innermost(node.lineno)
    scope = scope.parent if scope.node is node and scope.parent else scope
    old, new = effects_of(change, found)
    outputs = old.sets | old.changes | new.sets | new.changes
    governed: list[ast.stmt] = []
    if change.kind in ("expression", "items") and not isinstance(node, FUNCTIONS):
        holder = effect_of([node])
        outputs |= holder.sets | holder.changes
        governed = [node] * (change.kind == "expression")
    elif change.kind == "header" and isinstance(node, (ast.If, ast.While)):
        governed = list(statements(node))
    parts = [part for added in change.added for part in _parts(change, added)]
    around = [each.node for each in scope.places if each.node.lineno < node.lineno <= (each.node.end_lineno or 0)]
    loops = [each for each in around if isinstance(each, LOOPS)]
    if loops and any(isinstance(part, (ast.Continue, ast.Break)) for part in parts):
        governed = [each for each in statements(loops[-1]) if each.lineno >= node.lineno + is_after]
    carried = [found[part.id] for part in parts if isinstance(found.get(getattr(part, "id", None)), ast.AST)]
    calls = [*parts, *(part for each in carried for part in ast.walk(each)), found.get(change.owner)]
    callees = {getattr(call.func, "id", "") for call in calls if isinstance(call, ast.Call)}
    # Whoever has set a key or an attribute before means something by it.
    inputs = new.reads | {value for value in outputs if len(value) > 1 and value[0] != FLAGS}
    return Step(
        scope=scope,
        node=node,
        around=around,
        is_insertion=not removed and change.kind == "statements",
        is_after=is_after,
        inputs={_owner(value) for value in inputs} | inputs,
        outputs=outputs,
        is_partial=change.kind != "statements",
        removed=removed if change.kind == "statements" or _drops_code(change) else [],
        carried=carried,
        governed=governed,
        callees={found.get(name, name) for name in callees if isinstance(found.get(name, name), str)},
        old_indexes=old.indexes - {value[0] for value in new.reads},
        fills=bool(old.changes),
        new_names={value[0] for value in new.reads} - {value[0] for value in old.reads},
    )


def _owner(value: Value) -> Value:
    """To read a tensor's shape is to rely on the tensor."""
    return value[:-1] if value[-1] in (".shape", ".ndim") else value


def _parts(change: Change, node: ast.AST) -> list[Any]:
    return own_nodes(node) if change.kind == "header" else list(ast.walk(node))


def _drops_code(change: Change) -> bool:
    old, new = (
        {getattr(part, "id", "") for node in side for part in _parts(change, node)}
        for side in (change.removed, change.added)
    )
    return any(name.startswith(SIGIL) for name in old - new)


def _place(change: Change, match: Match) -> tuple[ast.stmt, bool]:
    node = match.found[change.removed[0] if change.removed else change.owner or change.anchor]
    if change.kind == "statements" and not change.removed:
        if change.side in ("start", "end"):
            node = node.body[0 if change.side == "start" else -1]
        return node, change.side in ("after", "end")
    if isinstance(node, ast.stmt):
        return node, False
    outer = match.scope.innermost(node.lineno)
    scopes = filter(None, [outer, outer.parent])  # a default value stands in its function's lines
    around = (place.node for scope in scopes for place in reversed(scope.places) if place.node.lineno <= node.lineno)
    return next(each for each in around if node in own_nodes(each)), False
