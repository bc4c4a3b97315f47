"""The functions that a fix touches and that the user has edited. No check of the text can vouch for those."""

from __future__ import annotations

import ast
from typing import Iterable, NamedTuple

from diffmend.errors import Conflict
from diffmend.patchfile import STOCK_FUNCTIONS
from diffmend.planning.plan import Plan
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import Scope, forget, top_level
from diffmend.syntax.source import Source


class Edited(NamedTuple):
    name: str
    upstream_path: str
    functions: list[str]


def touched_functions(source: Source, edits: Iterable[Edit]) -> list[Scope]:
    """The outermost ones."""
    found = {}
    for edit in (edit for edit in edits if not edit.key):
        scope = top_level(source)
        line = source.line_at(edit.start - (edit.rank < 0))  # such lines go below their statement
        while isinstance(scope.node, (ast.Module, ast.ClassDef)):
            inner = [each for each in scope.inner if each.line <= line <= each.last_line]
            if not inner:
                break
            scope = inner[0]
        else:
            found[scope.line] = scope
    return [found[line] for line in sorted(found)]


def edited_in(plan: Plan) -> list[Edited]:
    """For the fixes that are in or go in."""
    known, found = plan.target.known, []
    for path in dict.fromkeys(path for unit in plan.units for path in unit.paths if path.endswith(".py")):
        try:
            file = plan.files.get(path)
            if not file or not file.base or file.is_stock:
                continue
            names = {unit.patch.name for unit in plan.units if known.to(unit.patch, path) is not None}
            written = any(write.name == file.name for write in plan.writes)
            edits = plan.record[file.name][0].edits if written and plan.record[file.name] else file.edits
            scopes = touched_functions(file.base, (edit for edit in edits if names.intersection(edit.owners)))
        except Conflict:
            continue
        functions = [scope.name[1:] for scope in scopes if not known.has(STOCK_FUNCTIONS, path, scope.text)]
        found += [Edited(file.name, path, functions)] if functions else []
        forget(file.base)
    return found
