"""Finds the modules of the user's own that a script imports, without running it."""

from __future__ import annotations

import ast
from contextlib import suppress
from pathlib import Path

from diffmend.errors import Conflict
from diffmend.syntax.nodes import statements
from diffmend.syntax.source import Source, decode
from diffmend.workspace.tree import Tree

_MOST_MODULES = 50


def modules_beside(script: Path, source: Source) -> dict[Path, Source]:
    """Return the modules that the script imports from its own folder, directly or through one another."""
    found: dict[Path, Source] = {}
    waiting = [(script, source)]
    while waiting and len(found) < _MOST_MODULES:
        file, importer = waiting.pop()
        with suppress(Conflict):  # a module that does not parse, or cannot be read
            for module in _imported_files(importer, script.parent, file.parent):
                if module not in found and module != script:
                    text, _ = decode(module.name, Tree(module.parent).read(module.name) or b"")
                    found[module] = Source(module.name, text)
                    waiting.append((module, found[module]))
    return found


def module_with_the_flags(script: Path, source: Source) -> Source | None:
    """Return the one module that declares flags, if the script declares none."""
    if "add_argument(" in source.code or "args" not in source.code:
        return None
    declaring = [module for module in modules_beside(script, source).values() if "add_argument(" in module.code]
    return declaring[0] if len(declaring) == 1 else None


def _imported_files(source: Source, top: Path, own_folder: Path) -> list[Path]:
    stems = []
    for node in statements(source.tree):
        if isinstance(node, ast.Import):
            stems += [top.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = own_folder.joinpath(*[".."] * (node.level - 1)) if node.level else top
            package = start.joinpath(*(node.module or "").split("."))
            stems += [package, *(package / alias.name for alias in node.names)] if package.is_dir() else [package]
    files = []
    for stem in stems:
        files += [file for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()]
    return files
