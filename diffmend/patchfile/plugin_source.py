"""Reads a plugin function as text, with what it needs, so that a patched file runs without diffmend."""

from __future__ import annotations

import ast
from functools import lru_cache
from typing import NamedTuple

from diffmend.errors import unknown
from diffmend.syntax.edits import Edit, in_order, splice
from diffmend.syntax.nodes import FUNCTIONS, parameters, statements
from diffmend.syntax.scopes import assigned
from diffmend.syntax.source import Source
from diffmend.system import layout

PACKAGE = "diffmend_plugins"


class Need(NamedTuple):
    """Something that new code needs at the top level of its file."""

    name: str
    code: str
    is_import: bool


def needs_of(statement: ast.Import | ast.ImportFrom) -> list[Need]:
    """What an import statement asks for. Raises LookupError if it names a plugin that does not exist."""
    return list(dict.fromkeys(need for alias in statement.names for need in _needs(statement, alias)))


def _needs(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> list[Need]:
    spelling = f"{alias.name} as {alias.asname}" if alias.asname else alias.name
    (name,) = assigned([alias])
    if isinstance(statement, ast.Import):
        return [Need(name, f"import {spelling}", True)]
    module = "." * statement.level + (statement.module or "")
    if module.partition(".")[0] != PACKAGE:
        return [Need(name, f"from {module} import {spelling}", True)]
    if alias.asname:
        raise LookupError("a plugin function keeps its name; leave out 'as'")
    return _pull(module, name, set())


@lru_cache(maxsize=None)
def _read(module: str) -> tuple[Source, dict[str, ast.stmt]]:
    path = layout.PLUGINS.joinpath(*module.split(".")).with_suffix(".py")
    if not path.is_file():
        raise LookupError(f"there is no plugin module {module}")
    source = Source(str(path), path.read_text(encoding="utf-8"))
    return source, {name: node for node in source.tree.body for name in assigned([node])}


def _pull(module: str, name: str, seen: set[str]) -> list[Need]:
    source, definitions = _read(module)
    if name not in definitions:
        raise LookupError(unknown(f"name in {module}", name, definitions))
    node = definitions[name]
    seen.add(name)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        return _needs(node, next(alias for alias in node.names if name in assigned([alias])))
    code, used = _as_pulled(source, node)
    needs = []
    for other in sorted(used.intersection(definitions)):
        needs += _pull(module, other, seen) if other not in seen else []
    return [*needs, Need(name, code, False)]


def _as_pulled(source: Source, node: ast.stmt) -> tuple[str, set[str]]:
    """A definition's code, and the names in it."""
    code = _without_annotations(source, node)
    return code, {inner.id for inner in ast.walk(ast.parse(code)) if isinstance(inner, ast.Name)}


def _without_annotations(source: Source, node: ast.stmt) -> str:
    """Annotations would need imports that upstream lacks, and `list[int]` fails on Python 3.8."""
    cuts = []
    for inner in (node, *statements(node)):
        if isinstance(inner, FUNCTIONS):
            for argument in parameters(inner.args):
                start, end = source.span(argument)
                has_default = source.text.startswith(" = ", end)
                cuts.append(Edit(start + len(argument.arg), end + 3 * has_default, "=" * has_default))
            if inner.returns:
                start, end = source.span(inner.returns)
                cuts.append(Edit(source.text.rindex(" ->", 0, start), end, ""))
        elif isinstance(inner, ast.AnnAssign) and inner.value and (isinstance(node, FUNCTIONS) or not inner.simple):
            cuts.append(Edit(source.span(inner.target)[1], source.span(inner.annotation)[1], ""))
    start, end = source.span(node)
    return splice(source.text[:end], in_order(cuts))[start:]
