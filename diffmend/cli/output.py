"""The only module that prints.

Results go to stdout. Progress, notes and errors go to stderr, so that `--json` and `diff` can be piped.
"""

from __future__ import annotations

import json
import logging
import os
import re
import sys
from typing import Iterable, Mapping, Sequence, TextIO

from diffmend.errors import quoted
from diffmend.system.notices import log
from diffmend.system.secrets import masked, secrets_in

# Messages quote lines of other people's code, which must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_SHORTEST_SECRET = 8  # in a result, where a shorter value, such as `true`, is likelier to be an ordinary word
_RED, _YELLOW, _GREEN, _CYAN = 31, 33, 32, 36
_COLOURS = {
    **dict.fromkeys(("model", "silent", "conflict"), _RED),
    **dict.fromkeys(("recipe", "crash", "pending"), _YELLOW),
    **dict.fromkeys(("preview", "cost"), _CYAN),
    "applied": _GREEN,
}
_secrets: set[str] = set()


def hide_secrets_of(words: Sequence[str]) -> None:
    """From now on, nothing that is printed shows the tokens and passwords of this command line."""
    _secrets.clear()
    _secrets.update(secrets_in(words))


def hide_too(secrets: Iterable[str]) -> None:
    _secrets.update(secrets)


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


def say(text: str = "", coloured: str = "") -> None:
    """Print a part of the result. `coloured` is a piece of it with a state or an impact, to stand out on a terminal."""
    text = _CONTROL.sub("?", masked(text, [secret for secret in _secrets if len(secret) >= _SHORTEST_SECRET]))
    colour = _COLOURS.get(coloured.strip(" :"))
    if colour and _shows_colour():
        text = text.replace(coloured, f"\x1b[1;{colour}m{coloured}\x1b[0m", 1)
    _write(sys.stdout, text + "\n")


def _shows_colour() -> bool:
    """Windows' old console would print the codes themselves; its Terminal sets WT_SESSION."""
    is_able = os.environ.get("TERM") != "dumb" and (os.name != "nt" or "WT_SESSION" in os.environ)
    return sys.stdout.isatty() and is_able and not os.environ.get("NO_COLOR")


def note(text: str) -> None:
    """Print a note or an error, on one line."""
    text = masked(text, _secrets)
    _write(sys.stderr, _CONTROL.sub("?", " ".join(text.splitlines())) + "\n")


def progress(text: str) -> None:
    """Show a line that the next one overwrites, on a terminal only. An empty text clears it."""
    if sys.stderr.isatty():
        _write(sys.stderr, "\r" + _CONTROL.sub("?", text)[:79].ljust(79) + "\r")


class _Notices(logging.Handler):
    """A note is shown once, although a scan may come upon its cause for each of several commands."""

    def __init__(self) -> None:
        super().__init__()
        self.shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:
            progress(record.getMessage())
        elif record.getMessage() not in self.shown:
            self.shown.add(record.getMessage())
            note(record.getMessage())


def show_notices() -> None:
    log.handlers, log.propagate = [_Notices()], False
    log.setLevel(logging.DEBUG)


def raw(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def document(fields: dict[str, object]) -> None:
    say(json.dumps(fields, indent=2))


def listing(heading: str, lines: Sequence[str]) -> None:
    say("\n  ".join([heading, *lines]))


def table(rows: Sequence[Sequence[str]], remarks: Mapping[str, str] | None = None) -> None:
    """Print rows in columns. A row whose first cell has one of the `remarks` gets that on a line below it."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        say("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths) if width).rstrip(), row[0])
        if remarks and row[0] in remarks:
            say(f"  {'':{widths[0]}}  ({remarks[row[0]]})")


def program() -> str:
    """Return how the user starts diffmend."""
    return f"python {quoted(sys.argv[0])}" if sys.argv[0].endswith("apply.py") else "diffmend"
