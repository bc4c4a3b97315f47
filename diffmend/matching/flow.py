"""Finds the statements of a file that a fix depends on, by following the fix's values through their functions.

A hunk may match although the user's other lines make the fix wrong. Suppose that a fix halves `weighting`, and the user
halves it again further down. So before a fix goes in, this module collects the statements that bear on it, and
`user_code.py` then demands that each of them is one that upstream has.

The method is a reaching-definitions analysis. It walks the function from top to bottom, and keeps for each of the fix's
values the set of its *makers*: the statements, and the fix itself, that may have given it its present value. Two things
are collected on the way:

- Where the new code reads a value, each maker is an *origin*: the fix relies on what that statement produces.
- A statement that touches a value of which the fix is a maker is a *use*: it gets something else than before.

After an `if`, the makers of both branches are joined. A loop's body is walked twice, so that the top of the body sees
what its bottom did in the round before. The walk stays within one function. `_look_around` adds what lies outside:
closures, attributes, flags, and the functions that the new code calls.
"""

from __future__ import annotations

import ast
from typing import Dict, FrozenSet, Iterable, Iterator, NamedTuple

from diffmend.matching.assumptions import Declared
from diffmend.matching.fingerprint import ORIGIN, USE, WHOLE
from diffmend.matching.flag_conditions import FlagConditions, flag_conditions_at
from diffmend.matching.placed import PlacedChange
from diffmend.matching.values import FLAGS, Effect, Value, effect_at, head, mentions, value_of, variables_of, word_of
from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, LOOPS, blocks, is_docstring, statements
from diffmend.syntax.scopes import Place, Scope, places, top_level

_Makers = Dict[Value, FrozenSet[object]]  # each maker is a statement or a `_Fix`
_STRICTEST_FIRST = (WHOLE, USE, ORIGIN)


class Dependency(NamedTuple):
    """How a fix depends on one statement."""

    scope: Scope
    depth: str  # how much of the statement must be as upstream has it; see `fingerprint`
    reason: str  # completes "this statement is not upstream's, and ..."
    names: frozenset[str]  # through which the fix depends on it
    removed: list[ast.AST]  # the parts of it that the fix takes out
    carried: list[ast.AST]  # the parts of those that the fix puts back


class _Fix(NamedTuple):
    """The fix, as a maker of a value. It runs only under these conditions on the flags."""

    conditions: FlagConditions


def dependencies_of(changes: list[PlacedChange], declared: Iterable[Declared]) -> dict[ast.stmt, Dependency]:
    """`declared` are the statements on which the patch itself says that it depends."""
    found = _Dependencies()
    for scope in dict.fromkeys(change.scope for change in changes):
        _Walk(scope, [change for change in changes if change.scope is scope], found).run()
    for change in changes:
        _look_around(change, found)
    found.follow_aliases()
    for each in declared:
        found.add(each.scope, each.node, each.depth, each.reason, each.word)
    # A statement that a hunk spells out and removes holds nothing of the user's.
    spelt_out = {node for change in changes if not change.drops_wildcard for node in change.removed}
    return {node: dependency for node, dependency in found.by_statement.items() if node not in spelt_out}


class _Dependencies:
    def __init__(self) -> None:
        self.by_statement: dict[ast.stmt, Dependency] = {}
        self._used_values: dict[ast.stmt, Value] = {}

    def add(self, scope: Scope, node: ast.stmt, depth: str, reason: str, name: str = "") -> None:
        """Where there are several reasons, the one that asks most of the statement counts."""
        known = self.by_statement.setdefault(node, Dependency(scope, depth, reason, frozenset([name]), [], []))
        if _STRICTEST_FIRST.index(depth) < _STRICTEST_FIRST.index(known.depth):
            self.by_statement[node] = known._replace(depth=depth, reason=reason, names=frozenset([name]))
        elif depth == known.depth:
            self.by_statement[node] = known._replace(names=known.names | {name})

    def add_use(self, scope: Scope, node: ast.stmt, value: Value) -> None:
        name = word_of(value) if _is_attribute(value[-1]) else value[0]
        self.add(scope, node, USE, f"uses `{_spelt(value)}`, which the fix changes", name)
        self._used_values.setdefault(node, value)

    def add_origin(self, scope: Scope, node: ast.stmt, value: Value) -> None:
        if not isinstance(node, (ast.Import, ast.Delete)):  # neither gives a name another meaning
            self.add(scope, node, ORIGIN, f"sets `{_spelt(value)}`, which the fix relies on", value[0])

    def follow_aliases(self) -> None:
        """After `other = changed`, a use of `other` is a use of the changed value."""
        for node, value in list(self._used_values.items()):
            if not isinstance(node, ast.Assign):
                continue
            alias, scope = value_of(node.targets[0]), self.by_statement[node].scope
            if not alias or value_of(node.value)[-1:] != value[-1:]:
                continue
            for place in scope.places:
                if place.node.lineno > node.lineno and mentions(scope.source, place, alias):
                    self.add_use(scope, place.node, alias)


class _Walk:
    """Walks one scope as it will be with the fix. Each method takes the makers before its code, and returns those after."""

    def __init__(self, scope: Scope, changes: list[PlacedChange], found: _Dependencies) -> None:
        self.scope = scope
        self.found = found
        self.places = {place.node: place for place in scope.places}
        self.changes_at: dict[ast.stmt, list[PlacedChange]] = {}
        self.removed: set[ast.stmt] = set()
        values: set[Value] = set()
        for change in changes:
            self.changes_at.setdefault(change.node, []).append(change)
            values |= change.inputs | change.outputs
            if not change.is_partial:
                self.removed.update(change.removed)
        self.values = sorted(values)

    def run(self) -> None:
        self._block(self.scope.body, {}, is_second_round=False)

    def _block(self, block: list[ast.stmt], makers: _Makers, is_second_round: bool) -> _Makers:
        for node in block:
            changes = self.changes_at.get(node, [])
            remade: set[Value] = set()  # what the statement sets anew, because the fix changes a part of it
            for change in changes:
                if not change.is_after:
                    makers = self._change(change, makers)
                if change.is_partial:
                    remade |= change.outputs
            if node not in self.removed:
                makers = self._statement(node, makers, remade, is_second_round)
            for change in changes:
                if change.is_after:
                    makers = self._change(change, makers)
        return makers

    def _change(self, change: PlacedChange, makers: _Makers) -> _Makers:
        for value in sorted(change.inputs):
            for maker in makers.get(value, ()):
                if isinstance(maker, ast.stmt):
                    self.found.add_origin(self.scope, maker, value)
        makers = dict(makers)
        for value in change.outputs:
            makers[value] = makers.get(value, frozenset()) | {_fix_at(self.scope, change.node)}
        return makers

    def _statement(self, node: ast.stmt, makers: _Makers, remade: set[Value], is_second_round: bool) -> _Makers:
        makers = self._head(node, makers, remade, is_second_round)
        if isinstance(node, DEFINITIONS):
            return makers
        if isinstance(node, LOOPS):
            after_body = self._block(node.body, makers, is_second_round)
            if not is_second_round:  # a second round within a second round would multiply with each inner loop
                again = self._head(node, _joined(makers, after_body), remade, is_second_round)
                after_body = self._block(node.body, again, is_second_round=True)
            return self._block(node.orelse, _joined(makers, after_body), is_second_round)
        if isinstance(node, ast.If):
            after_body = self._block(node.body, makers, is_second_round)
            return _joined(after_body, self._block(node.orelse, makers, is_second_round))
        inner = list(blocks(node))
        if len(inner) == 1:  # a `with` always runs its block
            return self._block(inner[0], makers, is_second_round)
        for block in inner:  # any block of a `try` may or may not run
            makers = _joined(makers, self._block(block, makers, is_second_round))
        return makers

    def _head(self, node: ast.stmt, makers: _Makers, remade: set[Value], is_second_round: bool) -> _Makers:
        text = self.places[node].head
        makers = dict(makers)
        for value in self.values:
            if value in remade:
                makers[value] = frozenset([_fix_at(self.scope, node)])
            elif value[0] in text:
                makers[value] = self._touch(node, value, makers.get(value, frozenset()), is_second_round)
        return makers

    def _touch(
        self, node: ast.stmt, value: Value, makers: frozenset[object], is_second_round: bool
    ) -> frozenset[object]:
        """Note what one statement does with one value, and return the value's makers after it."""
        effect = effect_at(self.scope.source, node)
        is_read = any(_reads_part_of(read, value) for read in effect.reads)
        is_set = value in effect.sets
        is_altered = value in effect.changes or any(each[:-1] == value and _is_key(each[-1]) for each in effect.sets)
        # To overwrite the fix's value undoes the fix. In a loop's next round that is only a fresh start.
        is_overwritten = is_set and isinstance(node, ast.Assign) and not is_second_round
        if (is_read or is_altered or is_overwritten) and _can_meet_fix(self.scope, node, makers):
            self.found.add_use(self.scope, node, value)
        if is_set and not is_read:
            return frozenset([node])
        if is_set or is_altered:
            return makers | {node}
        is_owner_replaced = any(value[: len(each)] == each for each in effect.sets)
        if is_owner_replaced and not is_read:
            return frozenset()
        return makers


def _joined(first: _Makers, second: _Makers) -> _Makers:
    joined = dict(first)
    for value, makers in second.items():
        joined[value] = makers | first.get(value, frozenset())
    return joined


def _fix_at(scope: Scope, node: ast.stmt) -> _Fix:
    return _Fix(flag_conditions_at(scope, node))


def _can_meet_fix(scope: Scope, node: ast.stmt, makers: Iterable[object]) -> bool:
    """Whether the fix is among the makers, and can run in the same job as the statement."""
    opposite = {(flag, not is_on) for flag, is_on in flag_conditions_at(scope, node)}
    return any(isinstance(maker, _Fix) and opposite.isdisjoint(maker.conditions) for maker in makers)


def _look_around(change: PlacedChange, found: _Dependencies) -> None:
    """Add the statements on which a change depends in other ways than by the flow within its function."""
    scope = change.scope
    for part in change.removed:
        node = change.node if change.is_partial else part
        found.add(scope, node, WHOLE, "holds code that the fix would take out")
        is_head = change.is_partial and part is node
        found.by_statement[node].removed.extend(head(part) if is_head else [part])
        found.by_statement[node].carried.extend(change.carried)
    for node in change.governed:
        found.add(scope, node, USE, "depends on code that the fix changes")
    if change.is_insertion and change.heeds_conditions:
        for node in change.around:
            if isinstance(node, ast.If):
                found.add(scope, node, ORIGIN, "decides whether the fix's new lines run")
    for value in sorted(change.inputs):
        for other, place in _makers_elsewhere(scope, value):
            found.add_origin(other, place.node, value)
    for value in sorted(change.outputs):
        for other, place in _users_elsewhere(scope, value):
            if _can_meet_fix(other, place.node, [_fix_at(scope, change.node)]):
                found.add_use(other, place.node, value)
    for name in sorted(change.callees):
        _add_function(scope, name, found)
    if change.fills_container or change.old_indexes:
        _look_along_loops(change, found)


def _add_function(scope: Scope, name: str, found: _Dependencies) -> None:
    home = scope.binding(name)
    if not home:
        return
    for callee in home.inner:
        if isinstance(callee.node, FUNCTIONS) and callee.node.name == name:
            for node in statements(callee.node):
                if not is_docstring(node):
                    found.add(callee, node, USE, f"is a part of `{name}`, which the fix relies on")


def _look_along_loops(change: PlacedChange, found: _Dependencies) -> None:
    """Lists that one loop fills share their order, and so do lists that one index reads."""
    scope = change.scope
    loops = [node for node in change.around if isinstance(node, LOOPS)]
    for loop in loops:
        counters = variables_of(effect_at(scope.source, loop).sets)
        for place in places(scope.source, loop.body):
            effect = effect_at(scope.source, place.node)
            for name in sorted(effect.indexes & change.old_indexes & counters):
                found.add(
                    scope, place.node, USE, f"looks something up by `{name}`, which the fix no longer does", name
                )
            if change.fills_container and loop is loops[-1] and _collects(place.node, effect):
                reason = "collects something in step with what the fix keeps in another way"
                for name in counters or ["while"]:
                    found.add(scope, place.node, USE, reason, name)


def _collects(node: ast.stmt, effect: Effect) -> bool:
    return bool(effect.changes) or (isinstance(node, ast.AugAssign) and not isinstance(node.value, ast.Constant))


def _makers_elsewhere(scope: Scope, value: Value) -> Iterator[tuple[Scope, Place]]:
    """Look in the scope that owns the name, in the other methods of the class, and among the flags."""
    source, home = scope.source, scope.binding(value[0])
    others = [home] if home and home is not scope else []
    if len(value) > 1 and scope.parent and isinstance(scope.parent.node, ast.ClassDef):
        others += [other for other in scope.parent.inner if other is not scope and other.parameters[:1] == [value[0]]]
    for other in others:
        for place in other.places:
            if word_of(value) in place.head and value in effect_at(source, place.node).sets:
                yield other, place
    if len(value) == 2:  # as in `args.seed`
        for other, place in _places_with_word(scope, word_of(value)):
            if (FLAGS, value[1]) in effect_at(source, place.node).sets:
                yield other, place


def _users_elsewhere(scope: Scope, value: Value) -> Iterator[tuple[Scope, Place]]:
    """An attribute is known by its name in all of the file. Other values are seen by the functions inside."""
    source = scope.source
    if not _is_attribute(value[-1]):
        for other, place in scope.walk_places():
            if other is not scope and other.binding(value[0]) is scope and mentions(source, place, value):
                yield other, place
        return
    for other, place in _places_with_word(scope, word_of(value)):
        if other is scope and value[0] != FLAGS:
            continue  # the walk has seen these
        if any(value[-1] in each for each in effect_at(source, place.node).touched):
            yield other, place


def _places_with_word(scope: Scope, word: str) -> Iterator[tuple[Scope, Place]]:
    """Yield them from all of the file. A flag may be declared with hyphens."""
    for other, place in top_level(scope.source).walk_places():
        if word in place.head.replace("-", "_"):
            yield other, place


def _reads_part_of(read: Value, value: Value) -> bool:
    """To read a dict is to read its entries. An object has too many attributes for that to say anything."""
    if read[: len(value)] == value:
        return True
    return value[: len(read)] == read and _is_key(value[len(read)])


def _is_key(part: str) -> bool:
    return part.startswith("[")


def _is_attribute(part: str) -> bool:
    return part.startswith(".")


def _spelt(value: Value) -> str:
    if value[0] == FLAGS:
        return f"--{word_of(value)}"
    return "".join(f'["{part[1:-1]}"]' if _is_key(part) else part for part in value)
