"""Works out which values a statement reads, sets and changes in place.

A *value* is a variable with its attributes and string keys, as a tuple: `batch["text"].shape` is
`("batch", "[text]", ".shape")`. An item with any other index stands for its whole container.
"""

from __future__ import annotations

import ast
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Tuple

from diffmend.syntax.nodes import BLOCKS, DEFINITIONS, identifiers, string_of
from diffmend.syntax.scopes import Place, assigned
from diffmend.syntax.source import Source

Value = Tuple[str, ...]
ITEM = "[]"  # a subscript that is no string
FLAGS = "<flags>"  # stands for the namespace that `add_argument` fills
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_MUTATORS = "append extend insert update pop clear remove sort reverse setdefault add".split()


class Effect(NamedTuple):
    reads: set[Value]
    sets: set[Value]
    changes: set[Value]  # in place
    indexes: set[str]  # the names that it reads within a subscript

    @property
    def written(self) -> set[Value]:
        return self.sets | self.changes

    @property
    def touched(self) -> set[Value]:
        return self.reads | self.sets | self.changes


def effect_of(nodes: Iterable[ast.AST], bindings: Mapping[Any, Any] | None = None) -> Effect:
    """Return the effect of these expressions and statements, without their blocks. `bindings` fills wildcards in."""
    reader = _Reader(bindings or {})
    for node in nodes:
        reader.visit(node, frozenset())
    return reader.effect


def effect_at(source: Source, node: ast.stmt) -> Effect:
    """Like `effect_of`, for one statement of a file. The result is kept."""
    if node not in source.memo:
        source.memo[node] = effect_of([node])
    effect: Effect = source.memo[node]
    return effect


def mentions(source: Source, place: Place, value: Value) -> bool:
    """Whether the statement reads, sets or changes the value or a part of it."""
    if value[0] not in place.head:
        return False
    return any(each[: len(value)] == value for each in effect_at(source, place.node).touched)


def value_of(node: ast.AST, bindings: Mapping[Any, Any] | None = None) -> Value:
    """Return an empty tuple for an expression that is no name, attribute or item."""
    if isinstance(node, ast.Name):
        bound = bindings.get(node.id, node.id) if bindings else node.id
        return (bound,) if isinstance(bound, str) else value_of(bound)
    if not isinstance(node, (ast.Attribute, ast.Subscript)):
        return ()
    owner = value_of(node.value, bindings)
    if not owner:
        return ()
    if isinstance(node, ast.Attribute):
        return (*owner, f".{node.attr}")
    return (*owner, key_of(node.slice))


def dotted_name(node: ast.AST) -> str:
    return "".join(value_of(node))


def variables_of(values: Iterable[Value]) -> set[str]:
    return {value[0] for value in values}


def word_of(value: Value) -> str:
    """Return the value's last name, attribute or key. Any statement that spells the value has this word."""
    return next(part for part in reversed(value) if part != ITEM).strip(".[]")


def key_of(node: Any) -> str:
    if type(node).__name__ == "Index":  # Python 3.8 wraps a subscript
        node = node.value
    key = string_of(node)
    return ITEM if key is None else f"[{key}]"


def flag_of(node: ast.AST) -> str:
    """Return the attribute that a call of `add_argument` defines, or an empty string for any other node."""
    if not (isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument"):
        return ""
    dest = [keyword.value for keyword in node.keywords if keyword.arg == "dest"]
    names = [name for name in map(string_of, [*dest, *node.args]) if name is not None]
    # As in argparse, a short option counts only where there is no long one.
    names.sort(key=lambda name: name.startswith("-") and not name.startswith("--"))
    return names[0].lstrip("-").replace("-", "_") if names else ""


def head(node: ast.AST) -> Iterator[ast.AST]:
    """Yield the children of a node, without the blocks of a statement."""
    for field, value in ast.iter_fields(node):
        if field in BLOCKS and isinstance(node, ast.stmt):
            continue
        children = value if isinstance(value, list) else [value]
        for child in children:
            if isinstance(child, ast.AST):
                yield child


def words_in(node: ast.stmt) -> set[str]:
    """Return the names, attributes, keywords and strings of a statement's head. A string may be a key.

    `assert` and `raise` count as words, so that a patch can tie the statements that fail on purpose.
    """
    words = set()
    if isinstance(node, ast.Assert):
        words.add("assert")
    elif isinstance(node, ast.Raise):
        words.add("raise")
    for child in head(node):
        for part in ast.walk(child):
            words.update(identifiers(part))
            text = string_of(part)
            if text is not None:
                words.add(text)
    return words


class _Reader:
    """Collects an effect. In each method, `local` holds the names of the comprehensions and lambdas around the node."""

    def __init__(self, bindings: Mapping[Any, Any]) -> None:
        self.bindings = bindings
        self.effect = Effect(set(), set(), set(), set())

    def visit(self, node: Any, local: frozenset[str]) -> None:
        children: Iterable[ast.AST] = head(node)
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            children = self._value(node, local)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            children = self._method_call(node, node.func, local)
        elif isinstance(node, ast.NamedExpr) and node.target.id in self.bindings:
            children = [node.target]  # the file's own code, which moves as it is
        elif isinstance(node, _COMPREHENSIONS):
            targets = assigned(each.target for each in node.generators)
            local = local.union(self.bindings.get(name, name) for name in targets)
        elif isinstance(node, ast.Lambda):
            local = local.union(each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
        elif isinstance(node, ast.AugAssign):
            self._note(self.effect.reads, node.target, local)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Dict):
            owner = value_of(node.targets[0], self.bindings)
            for key in map(key_of, node.value.keys):
                if owner and key != ITEM:
                    self.effect.sets.add((*owner, key))
        elif isinstance(node, (*DEFINITIONS, ast.alias)):
            self.effect.sets.update((name,) for name in assigned([node]))
        for child in children:
            self.visit(child, local)

    def _value(self, node: Any, local: frozenset[str]) -> list[ast.AST]:
        """Note a name, attribute or item, and return the nodes under it that are still to be read."""
        kind = self.effect.reads if isinstance(node.ctx, ast.Load) else self.effect.sets
        is_value = self._note(kind, node, local)
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            if isinstance(node, ast.Subscript):
                self._index(node.slice, local)
            node = node.value
        if is_value or isinstance(node, ast.Name):
            return []
        return [node]  # such as the call in `load().weight`

    def _index(self, index: ast.AST, local: frozenset[str]) -> None:
        for value in effect_of([index], self.bindings).reads:
            if value[0] not in local:
                self.effect.reads.add(value)
                if len(value) == 1:
                    self.effect.indexes.add(value[0])

    def _method_call(self, call: ast.Call, method: ast.Attribute, local: frozenset[str]) -> list[ast.AST]:
        """Note what the call changes, and return the nodes under it that are still to be read."""
        name, owner = method.attr, method.value
        # torch ends the names of its in-place methods with "_". Those for gradients leave the value itself alone.
        is_in_place = name.endswith("_") and not name.endswith(("__", "grad_", "norm_"))
        if name in _MUTATORS or is_in_place:
            self._note(self.effect.changes, owner, local)
        elif name == "shuffle" and call.args:
            self._note(self.effect.changes, call.args[0], local)
        elif flag_of(call):
            self.effect.sets.add((FLAGS, f".{flag_of(call)}"))
        elif name == "get" and call.args and key_of(call.args[0]) != ITEM:
            return [ast.Subscript(owner, call.args[0], ast.Load()), *call.args[1:]]
        return [owner, *call.args, *call.keywords]

    def _note(self, kind: set[Value], node: ast.AST, local: frozenset[str]) -> bool:
        """Add the node to one of the effect's sets, and return whether it is a value at all."""
        value = value_of(node, self.bindings)
        if not value:
            return False
        if ITEM in value:
            value = value[: value.index(ITEM)]
            if kind is self.effect.sets:  # to set an item is to change its container
                kind = self.effect.changes
        if value[0] not in local:
            kind.add(value)
        return True
