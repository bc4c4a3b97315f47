"""Reads the text files that people type: pins, targets and patches.

A target and a patch both start with a *message*, as a commit does: `Name: value` lines, and then prose.
"""

from __future__ import annotations

import codecs
import difflib
import re
from pathlib import Path
from typing import Collection, Mapping, NamedTuple

from diffmend.errors import FormatError, UserError, unknown
from diffmend.system.layout import path_fault

_HEADER = re.compile(r"([A-Za-z-]+) ?:(?!//)\s*(.*)")


class Line(NamedTuple):
    number: int
    text: str


def read_lines(path: Path) -> list[Line]:
    """Return the file's lines, whatever its line ends and byte-order mark, without trailing white space."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    # Windows PowerShell writes UTF-16 when output is redirected.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise FormatError(path, data.count(b"\n", 0, error.start) + 1, "not UTF-8; save the file as UTF-8") from None
    return [Line(number, line.rstrip()) for number, line in enumerate(re.split(r"\r*\n|\r", text), 1)]


def check_format(path: Path, line: Line, readable: Collection[str] = ("1",)) -> None:
    if line.text not in readable:
        formats = " or ".join(readable)
        raise FormatError(
            path, line.number, f"format '{line.text}' is not format {formats}; upgrade diffmend to read it"
        )


def checked_path(path: Path, name: Line) -> str:
    """Return an upstream path that the file at `path` names, unless it could lead out of a checkout."""
    fault = path_fault(name.text)
    if fault:
        raise FormatError(path, name.number, fault)
    return name.text


class Message(NamedTuple):
    headers: dict[str, list[Line]]  # a header may be repeated, or go on in an indented line
    prose: str

    def lines(self, name: str) -> list[Line]:
        return self.headers.get(name, [])

    def values(self, name: str) -> tuple[str, ...]:
        return tuple(line.text for line in self.lines(name))

    def text(self, name: str) -> str:
        return " ".join(self.values(name))

    def words(self, name: str) -> list[Line]:
        """Return a header's words, which spaces or commas separate, each with the number of its line."""
        words = []
        for line in self.lines(name):
            for word in line.text.replace(",", " ").split():
                words.append(Line(line.number, word))
        return words


def read_message(
    path: Path,
    lines: list[Line],
    names: Collection[str],
    formats: Collection[str] = ("1",),
    former_names: Mapping[str, str] | None = None,
) -> Message:
    """`names` are the headers that the file may have. `former_names` maps those of an older format to these."""
    known = {name.lower(): name for name in (*names, "Format")}
    for former, name in (former_names or {}).items():
        known[former.lower()] = name
    last_header = _last_header(lines, known)

    headers: dict[str, list[Line]] = {}
    current: list[Line] = []  # the header that an indented line goes on with
    prose: list[str] = []
    misspelt: list[Line] = []
    after_blank = False
    for number, text in lines:
        is_indented = text[:1].isspace()
        header = _HEADER.fullmatch(text.lstrip())
        if header and header[1].lower() in known and not (is_indented and prose):
            name = known[header[1].lower()]
            # If this were read as prose, a `Requires:` would let an unsafe selection through.
            if prose:
                raise FormatError(path, number, f"move '{name}:' above the description")
            current = headers.setdefault(name, [])
            current.append(Line(number, header[2]))
        elif prose:
            prose.append(text)
        elif text.lstrip().startswith("#") and number < last_header:
            continue
        elif is_indented and current:
            current.append(Line(number, text.strip()))
        elif header and not is_indented and (not after_blank or _is_near(header[1], known)):
            misspelt.append(Line(number, header[1]))
        elif text:
            prose.append(text)
        after_blank = not text

    # A newer format may well have headers that we do not know, so its version is the better message.
    for line in headers.get("Format", []):
        check_format(path, line, formats)
    if misspelt:
        raise FormatError(path, misspelt[0].number, unknown("header", misspelt[0].text, [*names, "Format"]))
    return Message(headers, re.sub(r"\n{3,}", "\n\n", "\n".join(prose).rstrip()))


def _last_header(lines: list[Line], known: Collection[str]) -> int:
    """Return the number of the last header's line. Above it `#` starts a comment, and below it a line of prose."""
    for number, text in reversed(lines):
        header = _HEADER.fullmatch(text.lstrip())
        if header and header[1].lower() in known:
            return number
    return 0


def _is_near(word: str, names: Collection[str]) -> bool:
    """Tell a misspelt header from prose that starts like "Note: ..."."""
    return bool(difflib.get_close_matches(word.lower(), list(names), cutoff=0.75))
