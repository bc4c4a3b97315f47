"""The scopes of a file: its top level, its classes and its functions, each with its statements and its names.

Matching searches one scope at a time, and the safety checks ask which scope a name belongs to. Everything here is worked
out on first use and kept in `Source.memo`, because every patch asks the same questions of a file.
"""

from __future__ import annotations

import ast
from functools import cached_property, lru_cache
from typing import Callable, Iterable, Iterator, NamedTuple, Sequence

from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, blocks, own_nodes, parameters, plain_names
from diffmend.syntax.source import Source

# The search for bindings does not enter these nodes. It enters those of the second kind only where the text has a `:=`.
_BINDING_NOTHING = (ast.Constant, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)
_BINDING_BY_WALRUS = (ast.Expr, ast.Call, ast.Attribute, ast.Subscript, ast.Compare, ast.BoolOp, ast.BinOp, ast.IfExp)


class Place(NamedTuple):
    """A statement, and where it stands in its block."""

    node: ast.stmt
    block: list[ast.stmt]
    position: int
    head: str  # the statement's lines, without the blocks under it


def places(source: Source, block: list[ast.stmt]) -> list[Place]:
    """Return the block's statements at any depth, in order. It does not enter functions or classes."""
    found: list[Place] = source.memo.setdefault(id(block), [])  # the tree keeps the block, and so its id, alive
    if found:
        return found
    for position, node in enumerate(block):
        is_compound = hasattr(node, "body") or hasattr(node, "cases")
        if not is_compound:
            found.append(Place(node, block, position, source.lines(node.lineno, node.end_lineno or node.lineno)))
            continue
        inner = list(blocks(node))
        found.append(Place(node, block, position, source.lines(node.lineno, inner[0][0].lineno)))
        if not isinstance(node, DEFINITIONS):
            for child in inner:
                found += places(source, child)
    return found


def places_with(source: Source, block: list[ast.stmt], words: Sequence[str]) -> list[Place]:
    """Return those of the block's places whose head has all these words. It is fastest with the rarest word first."""
    if not words:
        return places(source, block)
    key = id(block), words[0]
    if key not in source.memo:
        source.memo[key] = [place for place in places(source, block) if words[0] in place.head]
    found: list[Place] = source.memo[key]
    for word in words[1:]:
        found = [place for place in found if word in place.head]
    return found


def assigned(nodes: Iterable[ast.AST], skipped: tuple[type, ...] = _BINDING_NOTHING) -> Iterator[str]:
    """Yield the names that these statements bind in the scope where they stand."""
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                yield node.id
        elif not isinstance(node, skipped):
            if isinstance(node, ast.ExceptHandler) and node.name:
                yield node.name
            yield from assigned(ast.iter_child_nodes(node), skipped)


class Scope:
    """The top level, a class or a function. Its `name` is dotted, and starts with a dot: `.Report.mean`."""

    def __init__(self, source: Source, node: ast.Module | ast.stmt, parent: Scope | None) -> None:
        self.source = source
        self.node = node
        self.parent = parent
        self.name: str = f"{parent.name}.{getattr(node, 'name', '')}" if parent else ""
        self.body = next(blocks(node), [])
        self.line: int = getattr(node, "lineno", 1)
        self.last_line: int = getattr(node, "end_lineno", len(source.starts) - 1)
        self.text = source.lines(self.line, self.last_line)

    @cached_property
    def places(self) -> list[Place]:
        return places(self.source, self.body)

    @cached_property
    def has_text(self) -> Callable[[str], bool]:
        """Tells whether a word occurs in the scope's text, and remembers the answer."""
        return lru_cache(maxsize=None)(self.text.__contains__)

    @cached_property
    def inner(self) -> list[Scope]:
        return [Scope(self.source, place.node, self) for place in self.places if isinstance(place.node, DEFINITIONS)]

    @cached_property
    def parameters(self) -> list[str]:
        if not isinstance(self.node, FUNCTIONS):
            return []
        return [each.arg for each in parameters(self.node.args)]

    @property
    def own_name(self) -> str:
        """The last part of its dotted name."""
        return self.name.rpartition(".")[2]

    @cached_property
    def bound(self) -> set[str]:
        """The names that belong to this scope."""
        skipped: tuple[type, ...] = _BINDING_NOTHING
        if ":=" not in self.text:
            skipped += _BINDING_BY_WALRUS
        return {*assigned(self.body, skipped), *self.parameters}

    def binding(self, name: str) -> Scope | None:
        """Return the scope in which Python would find this name. As in Python, enclosing classes do not count."""
        if name in self.bound:
            return self
        outer = self.parent
        while outer and isinstance(outer.node, ast.ClassDef):
            outer = outer.parent
        return outer.binding(name) if outer else None

    def sees(self, name: str) -> bool:
        return bool(self.binding(name)) or "*" in top_level(self.source).bound

    def uses(self, name: str) -> bool:
        """Whether this scope has the name, or it or a function inside it reads that name from further out."""
        if name not in self.text:
            return False
        if name in self.bound:
            return True
        for place in self.places:
            if name in place.head and name in plain_names(own_nodes(place.node)):
                return True
        return any(inner.uses(name) and name not in inner.bound for inner in self.inner)

    def innermost(self, line: int) -> Scope:
        """Return the smallest scope that holds this line."""
        for scope in self.inner:
            if scope.line <= line <= scope.last_line:
                return scope.innermost(line)
        return self

    def walk(self) -> Iterator[Scope]:
        """Yield this scope and all that lie inside it."""
        yield self
        for scope in self.inner:
            yield from scope.walk()

    def walk_places(self) -> Iterator[tuple[Scope, Place]]:
        """Yield every statement of this scope and of those inside it, each with its own scope."""
        for scope in self.walk():
            for place in scope.places:
                yield scope, place


def top_level(source: Source) -> Scope:
    if Scope not in source.memo:
        source.memo[Scope] = Scope(source, source.tree, None)
    scope: Scope = source.memo[Scope]
    return scope


def forget(source: Source) -> None:
    """Free the file's syntax tree now. It is parsed again if something needs it.

    Scopes refer to their parents, so without this the tree would live until the next garbage collection.
    """
    waiting = [source.memo[Scope]] if Scope in source.memo else []
    while waiting:
        scope = waiting.pop()
        waiting += vars(scope).pop("inner", [])  # the value of the cached property
    source.memo.clear()
    vars(source).pop("tree", None)


def named(source: Source, name: str) -> list[Scope]:
    """Return the scopes whose dotted name ends in `name`."""
    key = Scope, name
    if key not in source.memo:
        source.memo[key] = [scope for scope in _all_scopes(source) if scope.name.endswith(f".{name}")]
    found: list[Scope] = source.memo[key]
    return found


def named_or_all(source: Source, name: str) -> list[Scope]:
    """Return the scopes in which a hunk is looked for. One that names no scope is looked for in all."""
    return named(source, name) if name else _all_scopes(source)


def _all_scopes(source: Source) -> list[Scope]:
    if _all_scopes not in source.memo:
        source.memo[_all_scopes] = list(top_level(source).walk())
    found: list[Scope] = source.memo[_all_scopes]
    return found


def outermost_function(scope: Scope, line: int) -> Scope | None:
    """Return the function or method that holds this line, and lies in no other function."""
    if not isinstance(scope.node, (ast.Module, ast.ClassDef)):
        return scope
    for inner in scope.inner:
        if inner.line <= line <= inner.last_line:
            return outermost_function(inner, line)
    return None
