"""Makes throwaway copies of a tree's code, stock or patched, so that proofs never run in the user's own checkout."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from diffmend.patchfile import Target
from diffmend.workspace.files import Files
from diffmend.workspace.tree import Tree
from diffmend.workspace.writer import Write

_PACKAGE_FILES = (".py", ".md", ".json", ".txt", ".yaml", ".yml", ".toml")


def copy_code(tree: Tree, target: Target, destination: Path) -> None:
    """Copy the code, its packages' text files, and what patches name. Data, weights and environments stay behind."""
    names: set[str] = set()
    for patch in target.patches.values():
        names.update(patch.files)
    for folder, inner, files in os.walk(tree.root):
        inner[:] = [name for name in inner if not name.startswith(".") and name != "site-packages"]
        endings = _PACKAGE_FILES if "__init__.py" in files else (".py",)
        for name in files:
            if name.endswith(endings):
                names.add(os.path.relpath(os.path.join(folder, name), tree.root))
    for name in names:
        if (tree.root / name).is_file():
            (destination / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(tree.root / name, destination / name)


def unpatch_into(files: Files, destination: Path) -> None:
    """Put the recorded files, and the script of `--file`, into a copy as they were without the fixes."""
    paths = [files.tree.single.upstream_path] if files.tree.single else list(files.recorded)
    for path in paths:
        file = files.get(path)
        if file:
            write_into(destination, [Write(path, file.data, file.bytes_with([]))])


def write_into(destination: Path, writes: list[Write]) -> None:
    for write in writes:
        path = destination / write.name
        path.unlink(missing_ok=True)  # it may be a hard link to the original
        if write.new is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(write.new)
