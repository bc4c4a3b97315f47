"""The other Python in which `verify` and `audit` do their work."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from typing import Iterator

from diffmend.errors import UserError


@contextmanager
def starting(python: str | None, command: str) -> Iterator[str]:
    """Yields the interpreter's path, and explains a failure to start it."""
    if os.name == "nt":
        raise UserError(f"{command} forks processes, which Windows cannot; run it in WSL")
    try:
        yield python or sys.executable
    except OSError as error:
        raise UserError(
            f"cannot start {python or sys.executable} ({error.strerror}); name an interpreter with --python"
        ) from None
