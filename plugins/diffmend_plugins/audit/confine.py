"""Keeps an audited script from writing outside its scratch folder. It guards against accidents, and is no sandbox."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Iterator

_CHANGES = {"os.mkdir", "os.remove", "os.rmdir", "os.rename", "shutil.rmtree"}


class Unmeasurable(BaseException):
    """Not an Exception, so that the script cannot swallow it."""


@contextmanager
def confined(scratch: Path) -> Iterator[None]:
    """An edited script may name its owner's real output folder, where a tiny model must not replace their weights."""
    caches = (Path.home() / ".cache", Path.home() / ".triton")
    allowed = [*(f"{folder.resolve()}/" for folder in (scratch, *caches)), "/dev/", "/proc/"]

    def check(event: str, details: tuple[Any, ...]) -> None:
        if event in _CHANGES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)):
            for name in details[: 2 if event == "os.rename" else 1]:
                path = "/dev/" if isinstance(name, int) else os.path.realpath(os.fsdecode(name)) + "/"
                if not path.startswith(tuple(allowed)) and "/__pycache__/" not in path:
                    raise Unmeasurable(f"the script would write to {path[:-1]}; make it use --output_dir")

    sys.addaudithook(check)
    try:
        yield
    finally:
        allowed.append("/")  # a hook cannot be removed
