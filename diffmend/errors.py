"""The failures that are expected, and so are reported in one line, and the wording that messages share."""

from __future__ import annotations

import difflib
import os
import re
from typing import Iterable


class UserError(Exception):
    """A wrong call or bad input. It ends the command with exit status 2."""


class FormatError(UserError):
    """A fault in a patch, target or pins file."""

    def __init__(self, path: object, line: int, message: str, column: int = 1) -> None:
        super().__init__(f"{path}:{line}:{column}: {message}")


class Conflict(Exception):
    """A patch does not fit a file. Patches that do not depend on it go on."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """The message for a name that is not one of `known`, with the nearest one."""
    names = sorted(known)
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    guess = f"did you mean '{nearest[0]}'? " if nearest else ""
    more = ", ..." if len(names) > 12 else ""
    return f"unknown {kind} '{name}'; {guess}(known: {', '.join(names[:12]) or 'none'}{more})"


def quoted(word: object) -> str:
    """A word as it must be typed in this system's shell."""
    text = str(word)
    if re.fullmatch(r"[\w./:@+=,-]+", text.replace(os.sep, "/")):
        return text
    return f'"{text}"' if os.name == "nt" else "'" + text.replace("'", "'\\''") + "'"
