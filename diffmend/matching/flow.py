"""Finds the statements of a file that a fix's changes bear on, by following its values through their functions."""

from __future__ import annotations

import ast
from typing import Dict, FrozenSet, Iterable, Iterator, NamedTuple

from diffmend.matching.assumptions import TiedStatement
from diffmend.matching.fingerprint import ORIGIN, USE, WHOLE
from diffmend.matching.steps import Step
from diffmend.matching.switches import Switches, switches_at
from diffmend.matching.values import FLAGS, Effect, Value, effect_at, head, mentions, value_of, word_of
from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, LOOPS, blocks, is_docstring, statements
from diffmend.syntax.scopes import Place, Scope, places, top_level

# For each value, the statements and steps that may have made it what it is.
_State = Dict[Value, FrozenSet[object]]
_BY_DEPTH = (WHOLE, USE, ORIGIN)


class Tie(NamedTuple):
    """How a statement is tied to a fix."""

    scope: Scope
    depth: str  # how much of it must be as upstream has it
    reason: str
    names: frozenset[str]  # by which it is tied
    parts: list[ast.AST]  # of it that the fix takes out
    blank: list[ast.AST]  # of those that it puts back


class _Changed(NamedTuple):
    """Among a value's makers, the fix. It runs where these flags are on or off."""

    switches: Switches


def ties_of(steps: list[Step], declared: Iterable[TiedStatement]) -> dict[ast.stmt, Tie]:
    """`declared` are the statements that the patch itself says are tied to it."""
    flow = _Flow(steps)
    for scope in dict.fromkeys(step.scope for step in steps):
        flow.follow(scope)
    for step in steps:
        flow.look_around(step)
    flow.follow_aliases()
    for each in declared:
        flow.tie(each.scope, each.node, each.depth, each.reason, each.word)
    return flow.ties


def spelt(value: Value) -> str:
    if value[0] == FLAGS:
        return f"--{word_of(value)}"
    return "".join(f'["{part[1:-1]}"]' if part[0] == "[" else part for part in value)


class _Flow:
    def __init__(self, steps: list[Step]) -> None:
        self.steps = steps
        self.ties: dict[ast.stmt, Tie] = {}
        self._uses: dict[ast.stmt, Value] = {}
        self._at: dict[ast.stmt, list[Step]] = {}
        for step in steps:
            self._at.setdefault(step.node, []).append(step)
        self._gone = {node for step in steps for node in step.removed if not step.is_partial}

    def tie(self, scope: Scope, node: ast.stmt, depth: str, reason: str, name: str = "") -> None:
        known = self.ties.setdefault(node, Tie(scope, depth, reason, frozenset([name]), [], []))
        if _BY_DEPTH.index(depth) < _BY_DEPTH.index(known.depth):
            self.ties[node] = known._replace(depth=depth, reason=reason, names=frozenset([name]))
        elif depth == known.depth:
            self.ties[node] = known._replace(names=known.names | {name})

    def _use(self, scope: Scope, node: ast.stmt, value: Value) -> None:
        self.tie(scope, node, USE, f"uses `{spelt(value)}`, which the fix changes", _name_in(value))
        self._uses.setdefault(node, value)

    def _origin(self, scope: Scope, node: ast.stmt, value: Value) -> None:
        if not isinstance(node, (ast.Import, ast.Delete)):  # neither gives a name another meaning
            self.tie(scope, node, ORIGIN, f"sets `{spelt(value)}`, which the fix relies on", value[0])

    def follow(self, scope: Scope) -> None:
        own = [step for step in self.steps if step.scope is scope]
        self._scope = scope
        self._watched = sorted({value for step in own for value in step.inputs | step.outputs})
        self._places = {place.node: place for place in scope.places}
        self._block(scope.body, {}, is_repeat=False)

    def _block(self, block: list[ast.stmt], state: _State, is_repeat: bool) -> _State:
        for node in block:
            steps = self._at.get(node, [])
            for step in (step for step in steps if not step.is_after):
                state = self._step(step, state)
            if node not in self._gone:
                made = {value for step in steps if step.is_partial for value in step.outputs}
                state = self._statement(node, state, made, is_repeat)
            for step in (step for step in steps if step.is_after):
                state = self._step(step, state)
        return state

    def _step(self, step: Step, state: _State) -> _State:
        for value in sorted(step.inputs):
            for maker in state.get(value, ()):
                if isinstance(maker, ast.stmt):
                    self._origin(self._scope, maker, value)
        changed = _Changed(switches_at(step.scope, step.node))
        return {**state, **{value: state.get(value, frozenset()) | {changed} for value in step.outputs}}

    def _statement(self, node: ast.stmt, state: _State, made: set[Value], is_repeat: bool) -> _State:
        """`made` holds the values that the statement itself sets anew, as the fix changes a part of it."""

        def enter(state: _State) -> _State:
            changed = frozenset([_Changed(switches_at(self._scope, node))])
            return {**self._head(node, state, made, is_repeat), **dict.fromkeys(made, changed)}

        state = enter(state)
        inner = [] if isinstance(node, DEFINITIONS) else list(blocks(node))
        if isinstance(node, LOOPS):
            once = self._block(node.body, state, is_repeat)
            # A second round shows what the next iteration meets. More for each inner loop would multiply.
            again = once if is_repeat else self._block(node.body, enter(_joined([state, once])), True)
            return self._block(node.orelse, _joined([state, again]), is_repeat)
        if isinstance(node, ast.If):
            return _joined([self._block(each, state, is_repeat) for each in (node.body, node.orelse)])
        for block in inner:
            after = self._block(block, state, is_repeat)
            state = after if len(inner) == 1 else _joined([state, after])
        return state

    def _can_meet(self, scope: Scope, node: ast.stmt, makers: Iterable[object]) -> bool:
        """Whether the statement can run in the same job as a change among these."""
        opposite = {(flag, not is_on) for flag, is_on in switches_at(scope, node)}
        return any(isinstance(maker, _Changed) and opposite.isdisjoint(maker.switches) for maker in makers)

    def _head(self, node: ast.stmt, state: _State, made: set[Value], is_repeat: bool) -> _State:
        text = self._places[node].head
        for value in self._watched:
            if value[0] not in text or value in made:
                continue
            effect = effect_at(self._scope.source, node)
            is_read = any(_overlaps(each, value) for each in effect.reads)
            is_altered = value in effect.changes or any(
                each[:-1] == value and each[-1][0] == "[" for each in effect.sets
            )
            is_set = value in effect.sets
            makers = state.get(value, frozenset())
            is_reset = is_set and isinstance(node, ast.Assign) and not is_repeat
            if (is_read or is_altered or is_reset) and self._can_meet(self._scope, node, makers):
                self._use(self._scope, node, value)
            if is_set or is_altered:
                state = {**state, value: (makers if is_read or not is_set else frozenset()) | {node}}
            elif not is_read and any(value[: len(each)] == each for each in effect.sets):
                state = {**state, value: frozenset()}
        return state

    def look_around(self, step: Step) -> None:
        """What is tied to the step outside the flow of its own function."""
        scope = step.scope
        for part in step.removed:
            node = step.node if step.is_partial else part
            self.tie(scope, node, WHOLE, "holds code that the fix would take out")
            self.ties[node].blank.extend(step.carried)
            self.ties[node].parts.extend(head(part) if part is step.node and step.is_partial else [part])
        for node in step.governed:
            self.tie(scope, node, USE, "depends on code that the fix changes")
        for node in step.around if step.is_insertion and step.heeds_conditions else ():
            if isinstance(node, ast.If):
                self.tie(scope, node, ORIGIN, "decides whether the fix's new lines run")
        for value in sorted(step.inputs):
            for other, place in _makers_elsewhere(scope, value):
                self._origin(other, place.node, value)
        for value in sorted(step.outputs):
            for other, place in _users_elsewhere(scope, value):
                if self._can_meet(other, place.node, [_Changed(switches_at(scope, step.node))]):
                    self._use(other, place.node, value)
        for name in sorted(step.callees):
            home = scope.binding(name)
            for callee in home.inner if home else ():
                if isinstance(callee.node, FUNCTIONS) and callee.node.name == name:
                    for node in (node for node in statements(callee.node) if not is_docstring(node)):
                        self.tie(callee, node, USE, f"is a part of `{name}`, which the fix relies on")
        self._look_along_loops(step)

    def _look_along_loops(self, step: Step) -> None:
        """Lists that one loop fills share their order, and so do those that one index reads."""
        scope = step.scope
        loops = [node for node in step.around if isinstance(node, LOOPS)] if step.fills or step.old_indexes else []
        for loop in loops:
            counters = {value[0] for value in effect_at(scope.source, loop).sets}
            for place in places(scope.source, loop.body):
                effect = effect_at(scope.source, place.node)
                for name in sorted(effect.indexes & step.old_indexes & counters):
                    reason = f"looks something up by `{name}`, which the fix no longer does"
                    self.tie(scope, place.node, USE, reason, name)
                if step.fills and loop is loops[-1] and _collects(place.node, effect):
                    reason = "collects something in step with what the fix keeps in another way"
                    for name in counters or ["while"]:
                        self.tie(scope, place.node, USE, reason, name)

    def follow_aliases(self) -> None:
        for node, value in list(self._uses.items()):
            if isinstance(node, ast.Assign) and value_of(node.value)[-1:] == value[-1:] and value_of(node.targets[0]):
                alias, scope = value_of(node.targets[0]), self.ties[node].scope
                for place in scope.places:
                    if place.node.lineno > node.lineno and mentions(scope.source, place, alias):
                        self._use(scope, place.node, alias)


def _name_in(value: Value) -> str:
    return word_of(value) if value[-1][0] == "." else value[0]


def _collects(node: ast.stmt, effect: Effect) -> bool:
    return bool(effect.changes) or (isinstance(node, ast.AugAssign) and not isinstance(node.value, ast.Constant))


def _overlaps(read: Value, value: Value) -> bool:
    """To read a dict is to read its entries. An object has too many attributes for that to say anything."""
    return read[: len(value)] == value or (value[: len(read)] == read and value[len(read)][0] == "[")


def _joined(states: list[_State]) -> _State:
    joined = dict(states[0])
    for state in states[1:]:
        joined.update((value, makers | joined.get(value, makers)) for value, makers in state.items())
    return joined


def _makers_elsewhere(scope: Scope, value: Value) -> Iterator[tuple[Scope, Place]]:
    """In the scope that owns the name, in the other methods of the class, or among the flags."""
    source, home = scope.source, scope.binding(value[0])
    others = [home] if home and home is not scope else []
    if len(value) > 1 and scope.parent and isinstance(scope.parent.node, ast.ClassDef):
        others += [other for other in scope.parent.inner if other is not scope and other.parameters[:1] == [value[0]]]
    for other in others:
        for place in (place for place in other.places if word_of(value) in place.head):
            if value in effect_at(source, place.node).sets:
                yield other, place
    for other in top_level(source).walk() if len(value) == 2 else ():
        for place in (place for place in other.places if word_of(value) in place.head.replace("-", "_")):
            if (FLAGS, value[1]) in effect_at(source, place.node).sets:
                yield other, place


def _users_elsewhere(scope: Scope, value: Value) -> Iterator[tuple[Scope, Place]]:
    """An attribute is known by its name in all of the file. Other values are seen by the functions inside."""
    source = scope.source
    if value[-1][0] != ".":
        inner = (other for other in scope.walk() if other is not scope and other.binding(value[0]) is scope)
        yield from ((other, place) for other in inner for place in other.places if mentions(source, place, value))
        return
    for other in top_level(source).walk():
        for place in other.places if other is not scope or value[0] == FLAGS else ():
            if word_of(value) in place.head.replace("-", "_"):
                effect = effect_at(source, place.node)
                if any(value[-1] in each for each in effect.reads | effect.sets | effect.changes):
                    yield other, place
