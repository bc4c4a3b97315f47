"""A file's functions, classes and top level, each with its statements and its names."""

from __future__ import annotations

import ast
from functools import cached_property
from typing import Iterable, Iterator, NamedTuple

from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, blocks, own_nodes, parameters
from diffmend.syntax.source import Source

_BINDING_NOTHING = (ast.Constant, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda)
_BINDING_BY_WALRUS = (ast.Expr, ast.Call, ast.Attribute, ast.Subscript, ast.Compare, ast.BoolOp, ast.BinOp, ast.IfExp)


class Place(NamedTuple):
    node: ast.stmt
    block: list[ast.stmt]
    position: int
    head: str  # the statement's lines, without the blocks under it


def places(source: Source, block: list[ast.stmt]) -> list[Place]:
    """The block's statements at any depth, in order, without the insides of the functions and classes among them."""
    found: list[Place] = source.memo.setdefault(id(block), [])  # the tree keeps the block, and so its id, alive
    if found:
        return found
    for position, node in enumerate(block):
        inner = list(blocks(node)) if hasattr(node, "body") or hasattr(node, "cases") else []
        last = inner[0][0].lineno if inner else node.end_lineno or node.lineno
        found.append(Place(node, block, position, source.lines(node.lineno, last)))
        if not isinstance(node, DEFINITIONS):
            for child in inner:
                found += places(source, child)
    return found


def assigned(nodes: Iterable[ast.AST], barren: tuple[type, ...] = _BINDING_NOTHING) -> Iterator[str]:
    """The names that these statements bind in the scope where they stand."""
    for node in nodes:
        if isinstance(node, DEFINITIONS):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                yield node.id
        elif not isinstance(node, barren):
            if isinstance(node, ast.ExceptHandler) and node.name:
                yield node.name
            yield from assigned(ast.iter_child_nodes(node), barren)


class Scope:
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
    def inner(self) -> list[Scope]:
        return [Scope(self.source, place.node, self) for place in self.places if isinstance(place.node, DEFINITIONS)]

    @cached_property
    def parameters(self) -> list[str]:
        return [each.arg for each in parameters(self.node.args)] if isinstance(self.node, FUNCTIONS) else []

    @cached_property
    def bound(self) -> set[str]:
        barren = _BINDING_NOTHING if ":=" in self.text else _BINDING_NOTHING + _BINDING_BY_WALRUS
        return {*assigned(self.body, barren), *self.parameters}

    def binding(self, name: str) -> Scope | None:
        """The scope whose name code in this one would read."""
        if name in self.bound:
            return self
        outer = self.parent
        while outer and isinstance(outer.node, ast.ClassDef):
            outer = outer.parent
        return outer.binding(name) if outer else None

    def sees(self, name: str) -> bool:
        return bool(self.binding(name)) or "*" in top_level(self.source).bound

    def uses(self, name: str) -> bool:
        """Whether this scope has the name, or it or a function inside it reads one from further out."""
        if name not in self.text:
            return False
        nodes = (node for place in self.places if name in place.head for node in own_nodes(place.node))
        if name in self.bound or any(isinstance(node, ast.Name) and node.id == name for node in nodes):
            return True
        return any(inner.uses(name) and name not in inner.bound for inner in self.inner)

    def innermost(self, line: int) -> Scope:
        return next((scope.innermost(line) for scope in self.inner if scope.line <= line <= scope.last_line), self)

    def walk(self) -> Iterator[Scope]:
        """This scope and those inside it."""
        yield self
        for scope in self.inner:
            yield from scope.walk()


def top_level(source: Source) -> Scope:
    if Scope not in source.memo:
        source.memo[Scope] = Scope(source, source.tree, None)
    scope: Scope = source.memo[Scope]
    return scope


def forget(source: Source) -> None:
    """Frees the syntax tree at once, which its scopes would hold until the next collection. It is parsed again if need be."""
    waiting = [source.memo[Scope]] if Scope in source.memo else []
    while waiting:
        waiting += vars(waiting.pop()).pop("inner", [])
    source.memo.clear()
    vars(source).pop("tree", None)


def named(source: Source, name: str) -> list[Scope]:
    """The scopes whose dotted name ends in `name`."""
    found: list[Scope] = source.memo.setdefault((Scope, name), [])
    found[:] = found or [scope for scope in top_level(source).walk() if scope.name.endswith(f".{name}")]
    return found
