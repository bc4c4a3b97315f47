"""Copies a helper's source code out of its module, with all that the helper uses.

A patched script must run where diffmend is not installed. So where a patch says `from diffmend_plugins.vae import f`,
the script gets no import. It gets the text of `f`, and of the functions, constants and imports that `f` uses. The
plugins are only read here, never imported. `pr` gives a regression test its share of the common set-up in the same way.
"""

from __future__ import annotations

import ast
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from diffmend.errors import unknown
from diffmend.syntax.edits import Edit, in_order, splice
from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, parameters, plain_names, statements
from diffmend.syntax.scopes import assigned
from diffmend.syntax.source import Source
from diffmend.system import layout

PACKAGE = "diffmend_plugins"
_RETIRED = Path(__file__).with_name("retired_helpers.txt")


class Need(NamedTuple):
    """An import or a definition that new code needs at the top level of its file."""

    name: str
    code: str
    is_import: bool


def needs_of(statement: ast.Import | ast.ImportFrom) -> list[Need]:
    """Return what an import statement asks for. Raise LookupError if it names a plugin that does not exist."""
    needs = []
    for alias in statement.names:
        needs += _needs_of_alias(statement, alias)
    return list(dict.fromkeys(needs))


def definitions_from(path: Path, name: str) -> list[Need]:
    """Return the definition of a name in the module at `path`, after all that it uses."""
    return _copied(path, path.stem, name, set())


def _needs_of_alias(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> list[Need]:
    spelling = f"{alias.name} as {alias.asname}" if alias.asname else alias.name
    (name,) = assigned([alias])
    if isinstance(statement, ast.Import):
        return [Need(name, f"import {spelling}", is_import=True)]
    module = "." * statement.level + (statement.module or "")
    if module.partition(".")[0] != PACKAGE:
        return [Need(name, f"from {module} import {spelling}", is_import=True)]
    if alias.asname:
        raise LookupError("a plugin function keeps its name; leave out 'as'")
    path = layout.PLUGINS.joinpath(*module.split(".")).with_suffix(".py")
    is_current = path.is_file() and name in _read(path)[1]
    if not is_current and isinstance(_read(_RETIRED)[1].get(name), DEFINITIONS):
        path = _RETIRED  # for a patch file that a user keeps from an earlier release
    elif not path.is_file():
        raise LookupError(f"there is no plugin module {module}")
    return _copied(path, module, name, set())


@lru_cache(maxsize=None)
def _read(path: Path) -> tuple[Source, dict[str, ast.stmt]]:
    """Return a module's source, and the statement that defines each of its top-level names."""
    source = Source(str(path), path.read_text(encoding="utf-8"))
    definitions = {}
    for node in source.tree.body:
        for name in assigned([node]):
            definitions[name] = node
    return source, definitions


def _copied(path: Path, module: str, name: str, seen: set[str]) -> list[Need]:
    source, definitions = _read(path)
    if name not in definitions:
        raise LookupError(unknown(f"name in {module}", name, definitions))
    node = definitions[name]
    seen.add(name)
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        alias = next(alias for alias in node.names if name in assigned([alias]))
        return _needs_of_alias(node, alias)
    code = _without_annotations(source, node)
    needs = []
    for used in sorted(plain_names(ast.walk(ast.parse(code)))):
        if used in definitions and used not in seen:
            needs += _copied(path, module, used, seen)
    return [*needs, Need(name, code, is_import=False)]


def _without_annotations(source: Source, node: ast.stmt) -> str:
    """Annotations would need imports that upstream lacks, and `list[int]` fails on Python 3.8."""
    cuts = []
    for inner in (node, *statements(node)):
        if isinstance(inner, FUNCTIONS):
            cuts += _cuts_in_signature(source, inner)
        elif isinstance(inner, ast.AnnAssign) and inner.value:
            may_be_field = inner.simple and not isinstance(node, FUNCTIONS)  # a NamedTuple needs those annotations
            if not may_be_field:
                cuts.append(Edit(source.span(inner.target)[1], source.span(inner.annotation)[1], ""))
    start, end = source.span(node)
    return splice(source.text[:end], in_order(cuts))[start:]


def _cuts_in_signature(source: Source, function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[Edit]:
    cuts = []
    for parameter in parameters(function.args):
        start, end = source.span(parameter)
        after_name = start + len(parameter.arg)
        if source.text.startswith(" = ", end):  # `size: int = 1` becomes `size=1`
            cuts.append(Edit(after_name, end + len(" = "), "="))
        else:
            cuts.append(Edit(after_name, end, ""))
    if function.returns:
        start, end = source.span(function.returns)
        cuts.append(Edit(source.text.rindex(" ->", 0, start), end, ""))
    return cuts
