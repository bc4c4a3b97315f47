"""Which values a statement reads and sets. A value is a name with its attributes and keys: `("batch", "[text]", ".shape")`."""

from __future__ import annotations

import ast
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Tuple

from diffmend.syntax.nodes import BLOCKS, DEFINITIONS, identifiers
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


def head(node: ast.AST) -> Iterator[ast.AST]:
    """The children of a node, without the blocks of a statement."""
    for field, value in ast.iter_fields(node):
        if not (field in BLOCKS and isinstance(node, ast.stmt)):
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, ast.AST))


def key_of(node: Any) -> str:
    node = node.value if type(node).__name__ == "Index" else node  # Python 3.8 wraps a subscript
    return f"[{node.value}]" if isinstance(node, ast.Constant) and isinstance(node.value, str) else ITEM


def flag_of(node: ast.AST) -> str:
    """The attribute that a call of `add_argument` defines, or an empty string."""
    if not (isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument"):
        return ""
    given = [*(word.value for word in node.keywords if word.arg == "dest"), *node.args]
    names = [each.value for each in given if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    names.sort(key=lambda name: name.startswith("-") and not name.startswith("--"))
    return names[0].lstrip("-").replace("-", "_") if names else ""


def effect_of(nodes: Iterable[ast.AST], bindings: Mapping[Any, Any] | None = None) -> Effect:
    """Of these expressions and statements, without their blocks. `bindings` fills a pattern's variables in."""
    reader = _Reader(bindings or {})
    for node in nodes:
        reader.visit(node, frozenset())
    return reader.effect


def effect_at(source: Source, node: ast.stmt) -> Effect:
    if node not in source.memo:
        source.memo[node] = effect_of([node])
    effect: Effect = source.memo[node]
    return effect


def mentions(source: Source, place: Place, value: Value) -> bool:
    """Whether the statement reads, sets or changes the value or a part of it."""
    if value[0] not in place.head:
        return False
    return any(each[: len(value)] == value for kind in effect_at(source, place.node)[:3] for each in kind)


def words_in(node: ast.stmt) -> set[str]:
    """The names, attributes, keywords and strings of a statement, without its blocks. A string may be a key.

    `assert` and `raise` count as words, so that a patch can tie the statements that fail on purpose.
    """
    words = {"assert"} if isinstance(node, ast.Assert) else {"raise"} if isinstance(node, ast.Raise) else set()
    for child in head(node):
        for part in ast.walk(child):
            words.update(identifiers(part))
            if isinstance(part, ast.Constant) and isinstance(part.value, str):
                words.add(part.value)
    return words


def value_of(node: ast.AST, bindings: Mapping[Any, Any] | None = None) -> Value:
    """Empty for an expression that is no name, attribute or item."""
    if isinstance(node, ast.Name):
        bound = (bindings or {}).get(node.id, node.id)
        return (bound,) if isinstance(bound, str) else value_of(bound)
    if isinstance(node, ast.Attribute):
        owner = value_of(node.value, bindings)
        return owner and (*owner, f".{node.attr}")
    if isinstance(node, ast.Subscript):
        owner = value_of(node.value, bindings)
        return owner and (*owner, key_of(node.slice))
    return ()


def word_of(value: Value) -> str:
    """Its last name, attribute or key, which the text of a statement that spells it has."""
    return next(part for part in reversed(value) if part != ITEM).strip(".[]")


def _whole(value: Value) -> Value:
    """The container, for an item that no key names."""
    return value[: value.index(ITEM)] if ITEM in value else value


class _Reader:
    def __init__(self, bindings: Mapping[Any, Any]) -> None:
        self.bindings = bindings
        self.effect = Effect(set(), set(), set(), set())

    def _note(self, kind: set[Value], node: ast.AST, own: frozenset[str]) -> bool:
        value = value_of(node, self.bindings)
        if value and value[0] not in own:
            (self.effect.changes if ITEM in value and kind is self.effect.sets else kind).add(_whole(value))
        return bool(value)

    def visit(self, node: Any, own: frozenset[str]) -> None:
        """`own` holds the names of the comprehensions and lambdas around the node."""
        effect = self.effect
        children: Iterable[ast.AST] = head(node)
        if isinstance(node, (ast.Name, ast.Attribute, ast.Subscript)):
            is_value = self._note(effect.reads if isinstance(node.ctx, ast.Load) else effect.sets, node, own)
            while isinstance(node, (ast.Attribute, ast.Subscript)):
                if isinstance(node, ast.Subscript):
                    inner = effect_of([node.slice], self.bindings).reads
                    effect.reads.update(value for value in inner if value[0] not in own)
                    effect.indexes.update(value[0] for value in inner if len(value) == 1 and value[0] not in own)
                node = node.value
            children = [] if is_value or isinstance(node, ast.Name) else [node]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            method = node.func.attr
            if method in _MUTATORS or (method.endswith("_") and not method.endswith(("__", "grad_", "norm_"))):
                self._note(effect.changes, node.func.value, own)
            elif method == "shuffle" and node.args:
                self._note(effect.changes, node.args[0], own)
            elif flag_of(node):
                effect.sets.add((FLAGS, f".{flag_of(node)}"))
            elif method == "get" and node.args and key_of(node.args[0]) != ITEM:
                item = ast.Subscript(node.func.value, node.args[0], ast.Load())
                return self.visit(ast.Tuple([item, *node.args[1:]], ast.Load()), own)
            children = [node.func.value, *node.args, *node.keywords]
        elif isinstance(node, ast.NamedExpr) and node.target.id in self.bindings:
            children = [node.target]  # the file's own code, which moves as it is
        elif isinstance(node, _COMPREHENSIONS):
            targets = assigned(each.target for each in node.generators)
            own = own.union(self.bindings.get(name, name) for name in targets)
        elif isinstance(node, ast.Lambda):
            own = own.union(each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
        elif isinstance(node, ast.AugAssign):
            self._note(effect.reads, node.target, own)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Dict):
            owner = value_of(node.targets[0], self.bindings)
            effect.sets.update((*owner, key_of(key)) for key in node.value.keys if owner and key_of(key) != ITEM)
        elif isinstance(node, (*DEFINITIONS, ast.alias)):
            effect.sets.update((name,) for name in assigned([node]))
        for child in children:
            self.visit(child, own)
