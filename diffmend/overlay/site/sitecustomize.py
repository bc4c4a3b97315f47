"""Makes a Python process, and each one that it starts, run patched text in place of some files.

`run` puts this folder, which must hold no other module, on PYTHONPATH, and the texts in the environment. `watch` comes in
the same way.
This file runs in the user's interpreter before anything else, so it imports little, and nothing of the engine.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

VARIABLE, WATCH = "DIFFMEND_OVERLAY", "DIFFMEND_WATCH"


class _Overlay:
    def __init__(self, packed: str) -> None:
        import binascii
        import zlib

        # Paths and texts take turns, with NUL between them, which neither can hold.
        root, *parts = zlib.decompress(binascii.a2b_base64(packed)).split(b"\0")
        self.root = os.path.join(os.fsdecode(root), "")
        self.texts = dict(zip(map(os.fsdecode, parts[::2]), parts[1::2]))
        self.names = {os.path.basename(path) for path in self.texts}

    def covers(self, path: str) -> bool:
        return (os.path.basename(path) in self.names or os.path.islink(path)) and os.path.realpath(path) in self.texts

    def compile(self, path: str) -> CodeType:
        import linecache
        from importlib.util import decode_source

        text = self.texts[os.path.realpath(path)]
        if not text:
            raise SystemExit(
                f"diffmend: {path} was not patched, as the command names another script; run it by itself"
            )
        # An entry without a time is never read from disk again.
        lines = [line + "\n" for line in decode_source(text).split("\n")]
        linecache.cache[path] = (len(text), None, lines, path)
        _print_tracebacks_from_linecache()
        return compile(text, path, "exec", dont_inherit=True)

    def install(self) -> None:
        loader: Any = SourceFileLoader
        get_code, set_data = loader.get_code, loader.set_data

        def patched_get_code(own: SourceFileLoader, name: str) -> Any:
            return self.compile(own.path) if self.covers(own.path) else get_code(own, name)

        def patched_set_data(own: SourceFileLoader, path: str, *args: Any, **kwargs: Any) -> None:
            if not os.path.realpath(path).startswith(self.root):  # no bytecode is left in the checkout
                set_data(own, path, *args, **kwargs)

        loader.get_code, loader.set_data = patched_get_code, patched_set_data
        sys.path_hooks.insert(0, self.path_hook)

    def path_hook(self, path: str) -> Any:
        """`python SCRIPT` and `runpy.run_path` ask the path hooks first, in case the script is a zip file."""
        if not self.covers(path):
            raise ImportError
        return _Script(self, path)


class _Script:
    """Finds and loads the `__main__` of one patched script."""

    def __init__(self, overlay: _Overlay, path: str) -> None:
        self.overlay = overlay
        self.entry = path
        self.path = os.path.abspath(path)

    def find_spec(self, name: str, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, origin=self.path) if name == "__main__" else None

    def get_code(self, name: str) -> CodeType:
        return compile("__loader__.run(globals())", "<diffmend run>", "exec")

    def run(self, namespace: dict[str, Any]) -> None:
        # From here on it must look like any script. With a `__spec__`, a spawned worker would not load it again.
        namespace.update(
            __spec__=None, __package__=None, __file__=self.path, __loader__=SourceFileLoader("__main__", self.path)
        )
        folder = os.path.dirname(os.path.realpath(self.path))
        if sys.path[0] == self.entry:
            sys.path[:1] = [folder] if namespace["__name__"] == "__main__" else []
        code = self.overlay.compile(self.path)
        if namespace["__name__"] == "__main__" and os.environ.get("LOCAL_RANK", "0") == "0":
            print(f"diffmend: {self.entry} runs with its fixes", file=sys.stderr)
        exec(code, namespace)


def _print_tracebacks_from_linecache() -> None:
    """Python's own hooks read a traceback's lines from disk."""
    import threading
    import traceback

    def in_thread(failure: Any) -> None:
        if failure.exc_type is not SystemExit:
            print(f"Exception in thread {getattr(failure.thread, 'name', '')}:", file=sys.stderr)
            traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)

    if sys.excepthook is sys.__excepthook__:
        sys.excepthook = traceback.print_exception
    if threading.excepthook.__module__ == "_thread":
        threading.excepthook = in_thread


def _start_watching(order: str) -> None:
    """The plugins' folder stays off `sys.path`, since libraries that lie beside them must not shadow the user's."""
    import json
    from importlib import import_module
    from importlib.util import module_from_spec

    plugins, folder, steps = json.loads(order)
    spec = PathFinder.find_spec("diffmend_plugins", [plugins])
    if spec:
        sys.modules[spec.name] = module_from_spec(spec)
        import_module("diffmend_plugins.watch.start").start(folder, steps)


def _run_the_shadowed_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    spec = PathFinder.find_spec(__name__, [entry for entry in sys.path if os.path.abspath(entry) != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    if VARIABLE in os.environ:
        _Overlay("".join(os.environ[f"{VARIABLE}_{n}"] for n in range(int(os.environ[VARIABLE])))).install()
    if WATCH in os.environ:
        _start_watching(os.environ[WATCH])
    _run_the_shadowed_sitecustomize()
