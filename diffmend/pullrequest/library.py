"""A patched script stands alone, so it gets a copy of each helper. Upstream wants one copy for all of its scripts."""

from __future__ import annotations

from copy import copy
from posixpath import dirname, join

from diffmend.matching import import_block
from diffmend.patchfile import FilePatch, Need, Patch
from diffmend.workspace import Tree


def library_files(patch: Patch) -> list[str]:
    """The file that `Library:` names, and that of the package which it joins."""
    return [patch.library[0], join(dirname(patch.library[0]), "__init__.py")] if patch.library else []


def with_library(patch: Patch, tree: Tree) -> Patch:
    """With its helpers in the file that `Library:` names, and imported from there, if the tree has that package."""
    if not patch.library or not (tree.root / library_files(patch)[1]).is_file():
        return patch
    path, module = patch.library
    needs = list(dict.fromkeys(need for part in patch.files.values() for need in part.needs))
    files = {path: FilePatch()}
    pieces = [import_block(needs), *(need.code for need in needs if not need.is_import)]
    files[path].new_text = "\n\n\n".join(filter(None, pieces)) + "\n"
    for name, part in patch.files.items():
        written = "\n".join(line.text for variants in part.hunks for shape in variants for line in shape.lines)
        used = [need for need in part.needs if f"{need.name}(" in written or f"{need.name}." in written]
        files[name] = copy(part)
        files[name].needs = [
            need if need.is_import else Need(need.name, f"from {module} import {need.name}", True) for need in used
        ]
    return patch._replace(files=files)
