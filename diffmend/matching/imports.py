"""Gives a file the imports and plugin functions that new code needs, unless it has them."""

from __future__ import annotations

import ast
import os
import re
import sys
from itertools import groupby

from diffmend.matching.render import render
from diffmend.matching.rewrite import insert_after, insert_before
from diffmend.patchfile import Need
from diffmend.syntax.edits import DEFINITION, IMPORT, Edit
from diffmend.syntax.nodes import DEFINITIONS, is_docstring, same
from diffmend.syntax.scopes import assigned, top_level
from diffmend.syntax.source import Source

_IMPORTS = (ast.Import, ast.ImportFrom)


def has(source: Source, need: Need) -> bool:
    """Whether the file has this very import or function."""
    if need.name not in top_level(source).bound:
        return False
    wanted = ast.parse(need.code).body[0]
    if not need.is_import:
        rivals = [node for node in source.tree.body if getattr(node, "name", need.name) == need.name]
        return any(same(wanted, node) for node in rivals)
    assert isinstance(wanted, _IMPORTS)
    return any(
        type(node) is type(wanted) and _module(node) == _module(wanted) and same(alias, wanted.names[0])
        for node in source.tree.body
        if isinstance(node, _IMPORTS)
        for alias in node.names
    )


def provide(source: Source, needs: list[Need], first_use: int) -> list[Edit]:
    edits = []
    for need in needs:
        if has(source, need):
            continue
        for node in source.tree.body if need.name in top_level(source).bound else ():
            # `import os.path` and `import os` bind the same module.
            if need.name in assigned([node]) and not (
                need.code.startswith("import") and _imports_plainly(node, need.name)
            ):
                raise source.conflict(
                    node.lineno, f"the fix needs the name `{need.name}`, which means something else here"
                )
        edit = _import(source, need) if need.is_import else _definition(source, need, first_use)
        edits.append(edit._replace(key=_key(need)))
    return edits


def _key(need: Need) -> str:
    """Edits at one offset go in the order of their keys: constants before functions, `import` before `from`,
    and a class before those that are derived from it.
    """
    if need.is_import:
        return need.code if need.code.startswith("import") else f"import~{need.code}"
    derived = re.match(r"class \w+\((\w+)\)", need.code)
    if derived:
        return f"def {derived[1]} {need.name}"
    return f"def {need.name}" if need.code.startswith(("def ", "class ", "@")) else f"const {need.name}"


def _imports_plainly(node: ast.stmt, name: str) -> bool:
    aliases = [inner for inner in ast.walk(node) if isinstance(inner, ast.Import)]
    return any(alias.name.partition(".")[0] == name for statement in aliases for alias in statement.names)


def _module(node: ast.stmt) -> str:
    return "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""


def import_block(needs: list[Need]) -> str:
    """The head of a new file, in sorted sections."""
    nodes = ((ast.parse(need.code).body[0], need.code) for need in needs)
    lines = sorted((_sort_key(node), code) for node, code in nodes if isinstance(node, _IMPORTS))
    return "\n\n".join("\n".join(code for _, code in part) for _, part in groupby(lines, lambda line: line[0][0]))


def _sort_key(node: ast.Import | ast.ImportFrom) -> tuple[int, bool, str]:
    """As isort has it: the standard library first, and `import` before `from`."""
    module = _module(node) or node.names[0].name
    top = module.partition(".")[0]
    library = os.path.join(os.path.dirname(os.__file__), top)
    standard = top in (*sys.builtin_module_names, "math") or os.path.isfile(library + ".py") or os.path.isdir(library)
    section = -1 if top == "__future__" else 2 if not top else 0 if standard else 1
    return section, isinstance(node, ast.ImportFrom), module.lower()


def _import(source: Source, need: Need) -> Edit:
    body = source.tree.body
    head = []
    for node in body[is_docstring(body[0]) :]:
        if not isinstance(node, _IMPORTS):
            break
        head.append(node)
    if not head:
        edit = (
            insert_after(source, body[0], need.code)
            if is_docstring(body[0])
            else insert_before(source, body[0], need.code)
        )
        return edit._replace(rank=IMPORT)
    new = ast.parse(need.code).body[0]
    assert isinstance(new, _IMPORTS)
    for node in head:
        if isinstance(node, ast.ImportFrom) and _module(node) == _module(new) and node.lineno == node.end_lineno:
            joined = _join(source, node, new.names[0])
            if joined:
                return joined
    key = _sort_key(new)
    # A project may give its own package a section, which no rule here could know of.
    kin = [node for node in head if _sort_key(node)[2].partition(".")[0] == key[2].partition(".")[0]]
    peers = kin or [node for node in head if _sort_key(node)[0] == key[0]] or head
    later = next((node for node in peers if _sort_key(node) > key), None)
    return insert_before(source, later, need.code, IMPORT) if later else insert_after(source, peers[-1], need.code)


def _join(source: Source, node: ast.ImportFrom, alias: ast.alias) -> Edit | None:
    """Adds a name to a plain one-line `from` import, in isort's order: constants, classes, then the rest."""

    def order(name: str) -> tuple[bool, bool, str]:
        return not name.isupper(), not name[0].isupper(), name.lower()

    names = [each.name for each in node.names]
    end = source.span(node)[1]
    if alias.asname or names == ["*"] or not source.text_of(node).endswith("import " + ", ".join(names)):
        return None
    later = next((names[index:] for index, name in enumerate(names) if order(name) > order(alias.name)), [])
    at = end - len(", ".join(later))
    return Edit(at, at, f"{alias.name}, " if later else f", {alias.name}", IMPORT)


def _definition(source: Source, need: Need, first_use: int) -> Edit:
    node = next(
        (node for node in source.tree.body if isinstance(node, DEFINITIONS) or source.span(node)[1] >= first_use),
        source.tree.body[-1],
    )
    return insert_before(source, node, render(source, need.code + "\n\n", {}, ""), DEFINITION)
