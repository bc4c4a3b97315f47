"""Gives a file the imports and plugin functions that new code needs, unless it has them already.

An import goes where isort would put it, so that upstream's style check still passes. A function goes above the file's
first definition.
"""

from __future__ import annotations

import ast
import os
import re
import sys
from typing import NamedTuple

from diffmend.matching.render import render
from diffmend.matching.rewrite import insert_after, insert_before
from diffmend.patchfile import Need
from diffmend.syntax.edits import DEFINITION, IMPORT, Edit
from diffmend.syntax.nodes import DEFINITIONS, is_docstring, same
from diffmend.syntax.scopes import assigned, top_level
from diffmend.syntax.source import Source

_IMPORTS = (ast.Import, ast.ImportFrom)


def has(source: Source, need: Need) -> bool:
    """Whether the file has this very import or definition."""
    if need.name not in top_level(source).bound:
        return False
    wanted = ast.parse(need.code).body[0]
    if not isinstance(wanted, _IMPORTS):
        # A function of another name is not worth comparing. A constant has no `name`.
        return any(getattr(node, "name", need.name) == need.name and same(wanted, node) for node in source.tree.body)
    for node in source.tree.body:
        if not isinstance(node, _IMPORTS) or _module(node) != _module(wanted):
            continue
        if any(same(alias, wanted.names[0]) for alias in node.names):
            return True
    return False


def provide(source: Source, needs: list[Need], first_use: int) -> list[Edit]:
    """Return the edits that add what the file lacks. `first_use` is the offset of the first new code."""
    edits = []
    for need in needs:
        if has(source, need):
            continue
        if need.name in top_level(source).bound:
            _refuse_other_meaning(source, need)
        edit = _import(source, need) if need.is_import else _definition(source, need, first_use)
        edits.append(edit._replace(key=_key(need)))
    return edits


def _refuse_other_meaning(source: Source, need: Need) -> None:
    for node in source.tree.body:
        if need.name not in assigned([node]):
            continue
        # `import os.path` and `import os` bind the same module.
        is_same_module = need.code.startswith("import") and need.name in _packages_imported(node)
        if not is_same_module:
            raise source.conflict(
                node.lineno, f"the fix needs the name `{need.name}`, which means something else here"
            )


def _key(need: Need) -> str:
    """Return the key of the edit that adds this. Edits at one offset go in the order of their keys.

    That puts constants before functions, `import` before `from`, and a class before those that are derived from it.
    """
    if need.is_import:
        return need.code if need.code.startswith("import") else f"import~{need.code}"
    derived = re.match(r"class \w+\((\w+)\)", need.code)
    if derived:
        return f"def {derived[1]} {need.name}"
    if need.code.startswith(("def ", "class ", "@")):
        return f"def {need.name}"
    return f"const {need.name}"


def _packages_imported(node: ast.stmt) -> set[str]:
    packages: set[str] = set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.Import):
            packages.update(alias.name.partition(".")[0] for alias in inner.names)
    return packages


def _module(node: ast.stmt) -> str:
    """Return what stands after `from`, or an empty string for a plain import."""
    if not isinstance(node, ast.ImportFrom):
        return ""
    return "." * node.level + (node.module or "")


def import_block(needs: list[Need]) -> str:
    """Return the imports among these needs as the head of a new file, sorted and joined as isort would."""
    lines: dict[_SortKey, str] = {}
    for need in sorted(needs, key=lambda need: _name_order(need.name)):
        node = ast.parse(need.code).body[0]
        if not isinstance(node, _IMPORTS):
            continue
        key = _sort_key(node)
        if key.is_from and key in lines:
            lines[key] += ", " + need.code.partition(" import ")[2]
        else:
            lines[key] = need.code
    sections: dict[int, list[str]] = {}
    for key in sorted(lines):
        sections.setdefault(key.section, []).append(lines[key])
    return "\n\n".join("\n".join(section) for section in sections.values())


def _name_order(name: str) -> tuple[bool, bool, str]:
    """isort puts constants first, then classes, and then the rest."""
    return not name.isupper(), not name[0].isupper(), name.lower()


class _SortKey(NamedTuple):
    """The order of imports, as isort has it."""

    section: int
    is_from: bool
    module: str

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]


def _sort_key(node: ast.Import | ast.ImportFrom) -> _SortKey:
    module = _module(node) or node.names[0].name
    package = module.partition(".")[0]
    if package == "__future__":
        section = 0
    elif not package:  # a relative import
        section = 3
    elif _is_standard(package):
        section = 1
    else:
        section = 2
    return _SortKey(section, isinstance(node, ast.ImportFrom), module.lower())


def _is_standard(package: str) -> bool:
    """`sys.stdlib_module_names` would say this, but Python 3.8 lacks it."""
    path = os.path.join(os.path.dirname(os.__file__), package)
    return package in (*sys.builtin_module_names, "math") or os.path.isfile(path + ".py") or os.path.isdir(path)


def _import(source: Source, need: Need) -> Edit:
    first = source.tree.body[0]
    imports = _leading_imports(source)
    if not imports and is_docstring(first):
        return insert_after(source, first, need.code)._replace(rank=IMPORT)
    if not imports:
        return insert_before(source, first, need.code, IMPORT)
    new = ast.parse(need.code).body[0]
    assert isinstance(new, _IMPORTS)
    for node in imports:
        if isinstance(node, ast.ImportFrom) and _module(node) == _module(new) and node.lineno == node.end_lineno:
            joined = _join(source, node, new.names[0])
            if joined:
                return joined
    key = _sort_key(new)
    keys = {node: _sort_key(node) for node in imports}
    # A project may give its own package a section, which no rule here could know of. So that package comes first.
    same_package = [node for node in imports if (keys[node].package, keys[node].is_from) == (key.package, key.is_from)]
    same_section = [node for node in imports if keys[node].section == key.section]
    peers = same_package or same_section or imports
    for above, node in zip([None, *peers], peers):
        if keys[node] > key:
            if above and source.line(node.lineno - 1).startswith("#"):  # isort keeps a blank line above it
                return insert_after(source, above, need.code)._replace(rank=IMPORT)
            return insert_before(source, node, need.code, IMPORT)
    return insert_after(source, peers[-1], need.code)


def _leading_imports(source: Source) -> list[ast.Import | ast.ImportFrom]:
    body = source.tree.body
    if is_docstring(body[0]):
        body = body[1:]
    imports = []
    for node in body:
        if not isinstance(node, _IMPORTS):
            break
        imports.append(node)
    return imports


def _join(source: Source, node: ast.ImportFrom, alias: ast.alias) -> Edit | None:
    """Add a name to a plain one-line `from` import."""
    names = [each.name for each in node.names]
    end = source.span(node)[1]
    if alias.asname or names == ["*"] or not source.text_of(node).endswith("import " + ", ".join(names)):
        return None
    for index, name in enumerate(names):
        if _name_order(name) > _name_order(alias.name):
            at = end - len(", ".join(names[index:]))
            return Edit(at, at, f"{alias.name}, ", IMPORT)
    return Edit(end, end, f", {alias.name}", IMPORT)


def _definition(source: Source, need: Need, first_use: int) -> Edit:
    """It goes above the first definition or the first use, and failing both, above the last statement."""
    for node in source.tree.body:
        if isinstance(node, DEFINITIONS) or source.span(node)[1] >= first_use:
            break
    return insert_before(source, node, render(source, need.code + "\n\n", {}, ""), DEFINITION)
