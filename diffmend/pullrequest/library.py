"""Moves the helpers of a patch with `Library:` into one new module of upstream's package.

`apply` copies a helper into each script, because a user's script must stand alone. In a pull request that would be the
same lines in dozens of scripts, and upstream would rather have them once.
"""

from __future__ import annotations

import posixpath
import re
from copy import copy
from itertools import takewhile
from typing import Sequence

from diffmend.matching import import_block
from diffmend.patchfile import FilePatch, HunkLine, Need, Patch
from diffmend.planning import Plan


def library_files(patch: Patch) -> list[str]:
    """Return the new module's file, and the `__init__.py` of the package that it joins."""
    if not patch.library:
        return []
    return [patch.library.path, posixpath.join(posixpath.dirname(patch.library.path), "__init__.py")]


def module_of(needs: list[Need], own_imports: Sequence[Need] = ()) -> str:
    """Return the text of a module that holds these imports and definitions. `own_imports` get a section below the others."""
    needs = list(dict.fromkeys(needs))
    imports = "\n\n".join(filter(None, [import_block(needs), import_block(list(own_imports))]))
    pieces = [imports, *(need.code for need in needs if not need.is_import)]
    return "\n\n\n".join(filter(None, pieces)) + "\n"


def licence_of(plan: Plan) -> str:
    """Return the comment with which upstream opens its files, and a blank line. Some projects have none."""
    name = plan.target.licence_from
    data = (plan.tree.read(name) if name else None) or b""
    comment = takewhile(lambda line: line.startswith("#"), data.decode("utf-8-sig", "replace").splitlines())
    lines = [f"{line}\n" for line in comment if not line.startswith("#!")]
    return "".join([*lines, "\n"]) if lines else ""


def with_library(patch: Patch, plan: Plan, beside: Sequence[Patch] = ()) -> Patch:
    """Return the patch as one that adds the module and imports from it. A tree without that package keeps its copies.

    `beside` are the request's other patches. One of them may add that very module already.
    """
    if not patch.library or not (plan.tree.root / library_files(patch)[1]).is_file():
        return patch
    library = FilePatch()
    files = {patch.library.path: library}
    needs = []
    for path, part in patch.files.items():
        needs += part.needs
        files[path] = copy(part)
        files[path].needs = _imports_for(part, patch.library.module)
    licence = licence_of(plan)
    if licence and not any(need.is_import for need in needs):
        licence += "\n"  # a definition has two blank lines above it
    library.new_text = licence + module_of(needs)
    for other in beside:
        if patch.library.path in other.files and other.files[patch.library.path].new_text == library.new_text:
            del files[patch.library.path]
    return patch._replace(files=files)


def _imports_for(part: FilePatch, module: str) -> list[Need]:
    """A script imports only what the patch's own lines use, and not what the helpers use among themselves."""
    imports = []
    for need in part.needs:
        if any(_brings_in(variant.lines, need.name) for variant in part.variants):
            imports.append(need if need.is_import else Need(need.name, f"from {module} import {need.name}", True))
    return imports


def _brings_in(lines: Sequence[HunkLine], name: str) -> bool:
    """Where the matched lines use the name too, the script has it already."""
    signs = {line.sign for line in lines if re.search(rf"(?<![\w.]){name}[(.)]", line.text)}
    return signs == {"+"}
