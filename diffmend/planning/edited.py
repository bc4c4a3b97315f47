"""Finds the functions that a fix touches and that the user has edited.

No check of the text can vouch for those, so `apply` and `status` name them, with the command that tests the result.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Iterable, NamedTuple

from diffmend.errors import Conflict
from diffmend.patchfile import STOCK_FUNCTIONS
from diffmend.planning.plan import Plan
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import Scope, forget, outermost_function, top_level
from diffmend.syntax.source import Source


class Edited(NamedTuple):
    name: str
    upstream_path: str
    functions: list[str]


def edited_in(plan: Plan) -> list[Edited]:
    """Look at the fixes that are in, and at those that the plan puts in."""
    paths = []
    for unit in plan.units:
        paths += [path for path in unit.paths if path.endswith(".py")]
    found = []
    for path in dict.fromkeys(paths):
        with suppress(Conflict):  # the plan reports a file that cannot be read or parsed
            edited = _edited(plan, path)
            if edited:
                found.append(edited)
    return found


def touched_functions(source: Source, edits: Iterable[Edit]) -> list[Scope]:
    """Return the outermost functions and methods in which these edits lie."""
    found = {}
    for edit in edits:
        if edit.key:  # an import or a plugin function
            continue
        # Lines that go below a statement are inserted at the start of the next line, which may be outside its function.
        offset = edit.start - 1 if edit.rank < 0 else edit.start
        function = outermost_function(top_level(source), source.line_at(offset))
        if function:
            found[function.line] = function
    return [found[line] for line in sorted(found)]


def _edited(plan: Plan, path: str) -> Edited | None:
    file, known = plan.files.get(path), plan.target.known
    if not file or not file.base or file.is_stock:
        return None
    edits = file.edits
    if plan.record.get(file.name) and any(write.name == file.name for write in plan.writes):
        edits = plan.record[file.name][0].edits
    # Without a row in known.txt, there is no telling whether a function is upstream's.
    with_row = {unit.patch.name for unit in plan.units if known.row_of(unit.patch, path) is not None}
    touched = touched_functions(file.base, [edit for edit in edits if with_row.intersection(edit.owners)])
    functions = [scope.name[1:] for scope in touched if not known.has(STOCK_FUNCTIONS, path, scope.text)]
    forget(file.base)
    return Edited(file.name, path, functions) if functions else None
