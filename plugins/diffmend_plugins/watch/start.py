"""Starts the watcher in one process. It imports nothing heavy, since most processes of a command never load torch."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any, Callable

SAVING, TOKENIZING = "safetensors.torch", "transformers.tokenization_utils_base"


def start(folder: str, steps: int = 0) -> None:
    """The logs go into `folder`. With `steps`, the process ends after that many."""

    def install(torch: Any) -> None:
        try:
            import_module(f"{__package__}.hooks").install(folder, steps)
        except Exception as error:
            print(f"diffmend: this process is not watched, with torch {torch.__version__}: {error!r}", file=sys.stderr)

    for library in (SAVING, TOKENIZING):  # either may be what imports torch, and is then only half loaded
        sys.meta_path.insert(0, _Waiting(library))
    when_imported("torch", install)


def when_imported(name: str, then: Callable[[Any], None]) -> None:
    waiting = [finder for finder in sys.meta_path if isinstance(finder, _Waiting) and finder.name == name]
    if waiting:
        waiting[0].functions.append(then)
    elif name in sys.modules:
        then(sys.modules[name])
    else:
        sys.meta_path.insert(0, _Waiting(name, then))


class _Waiting:
    """Lets the other finders find a module, and calls functions once it is loaded."""

    def __init__(self, name: str, *functions: Callable[[Any], None]) -> None:
        self.name = name
        self.functions = list(functions)
        self.is_finding = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self.name or self.is_finding:
            return None
        self.is_finding = True
        try:
            spec = find_spec(name)
        finally:
            self.is_finding = False
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module"):
            load = loader.exec_module

            def load_and_tell(module: Any) -> None:
                load(module)
                if module.__name__ == self.name and self in sys.meta_path:
                    sys.meta_path.remove(self)
                    for function in self.functions:
                        function(module)

            loader.exec_module = load_and_tell
        return spec
