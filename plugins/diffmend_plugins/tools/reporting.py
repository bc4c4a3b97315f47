"""Prints a tool's findings beside its progress, and turns its result into an exit status."""

from __future__ import annotations

import os
import sys
import time
from typing import Callable


class WrongCallError(Exception):
    pass


class NotCheckedError(WrongCallError):
    """The tool cannot read this data, so it says nothing about it."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"not checked: {reason}")


class Progress:
    """One line that rewrites itself on a terminal, and a line every ten seconds in a log."""

    def __init__(self, total: int, things: str) -> None:
        self.total, self.things, self.due, self.on_terminal = total, things, 0.0, sys.stderr.isatty()

    def show(self, done: int, bad: int) -> None:
        if time.monotonic() >= self.due:
            self.due = time.monotonic() + (0.2 if self.on_terminal else 10)
            line = f"checked {done:,} of {self.total:,} {self.things}, {bad:,} bad"
            print(line, end="\r" if self.on_terminal else "\n", file=sys.stderr, flush=True)

    def say(self, line: str) -> None:
        if self.on_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
        encoding = sys.stdout.encoding or "utf-8"
        line = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


def status_of(is_well: Callable[[], bool]) -> int:
    try:
        return 0 if is_well() else 1
    except WrongCallError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        return 130
