"""Reads the checks of `watch` as text, since the engine imports no plugin."""

from __future__ import annotations

import ast

from diffmend.system import layout


def check_texts() -> dict[str, str]:
    """Return the docstring of each check, by its name."""
    files = sorted(layout.PLUGINS.glob("diffmend_plugins/watch/checks/[a-z]*.py"))
    return {file.stem.replace("_", "-"): ast.get_docstring(ast.parse(file.read_bytes())) or "" for file in files}
