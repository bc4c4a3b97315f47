"""Looks for a fault's code in the modules beside a script, where the script itself no longer has it.

A patch counts as not needed in a script that lacks the feature in which its fault lies. That would be a false all-clear
if the owner has only moved that code to a module of their own.
"""

from __future__ import annotations

import ast
from contextlib import suppress
from pathlib import Path

from diffmend.errors import Conflict
from diffmend.patchfile import FilePatch, TextVariant, has_word
from diffmend.scan.parsers import nodes_in
from diffmend.syntax.source import Source, decode
from diffmend.workspace import Tree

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


def module_with_the_code(part: FilePatch, source: Source, modules: dict[Path, Source]) -> Path | None:
    """Return a module that has one of the features which the script lacks."""
    if not modules:
        return None
    features = list(part.features.values())
    for variant in part.variants:
        if isinstance(variant, TextVariant) and variant.lacking:
            features.append([line.text for line in variant.lines])
    for words in features:
        if _has_any(source, words):
            continue
        for file, module in modules.items():
            if _has_any(module, words):
                return file
    return None


def _has_any(source: Source, words: list[str]) -> bool:
    return any(has_word(source.code, word) for word in words)


def _imported_files(source: Source, top: Path, own_folder: Path) -> list[Path]:
    stems = []
    for node in nodes_in(source):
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
