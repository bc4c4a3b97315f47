"""The failures that diffmend expects, and the wording that several messages share.

The command line reports these exceptions in one line, without a traceback. Any other exception is a bug.
"""

from __future__ import annotations

import difflib
import os
import re
import shlex
from typing import Iterable, Sequence


class UserError(Exception):
    """A wrong call or bad input. It ends the command with exit status 2."""


class FormatError(UserError):
    """A fault in a patch, target or pins file."""

    def __init__(self, path: object, line: int, message: str, column: int = 1) -> None:
        super().__init__(f"{path}:{line}:{column}: {message}")

    def __reduce__(self) -> tuple[type[UserError], tuple[str]]:
        """The maintainers' tools read patches in other processes, which hand an error back pickled."""
        return UserError, (str(self),)


class Conflict(Exception):
    """A patch does not fit a file. Patches that do not depend on it go on."""


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Return the message for a name that is not one of `known`. It suggests the nearest one."""
    names = sorted(known)
    message = f"unknown {kind} '{name}'; "
    nearest = difflib.get_close_matches(name, names, n=1, cutoff=0.5)
    if nearest:
        message += f"did you mean '{nearest[0]}'? "
    return message + f"(known: {first_few(names, 12) or 'none'})"


def first_few(names: Sequence[object], limit: int) -> str:
    """Join names with commas, and end with "..." where there are more than `limit`."""
    text = ", ".join(map(str, names[:limit]))
    if len(names) > limit:
        text += ", ..."
    return text


def counted(count: int, noun: str) -> str:
    """Return "1 file" or "2 files"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def quoted(word: object) -> str:
    """Return a word as it must be typed in this system's shell."""
    text = str(word)
    if os.name != "nt":
        return shlex.quote(text)
    return text if re.fullmatch(r"[\w./\\:@+=,-]+", text) else f'"{text}"'
