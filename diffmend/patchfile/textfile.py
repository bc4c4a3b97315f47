"""Reads the files that people type: pins, targets and patches."""

from __future__ import annotations

import codecs
import difflib
import re
from pathlib import Path
from typing import Collection, NamedTuple

from diffmend.errors import FormatError, UserError, unknown

_HEADER = re.compile(r"([A-Za-z-]+) ?:(?!//)\s*(.*)")


class Line(NamedTuple):
    number: int
    text: str


def read_lines(path: Path) -> list[Line]:
    """The file's lines, whatever its line ends and byte-order mark, without trailing white space."""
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


class Message(NamedTuple):
    """`Name: value` lines and the prose below them, as in a commit message."""

    headers: dict[str, list[Line]]
    prose: str

    def text(self, name: str) -> str:
        return " ".join(self.values(name))

    def values(self, name: str) -> tuple[str, ...]:
        return tuple(line.text for line in self.headers.get(name, []))

    def words(self, name: str) -> list[Line]:
        lines = self.headers.get(name, [])
        return [Line(line.number, word) for line in lines for word in line.text.replace(",", " ").split()]


def read_message(path: Path, lines: list[Line], names: Collection[str]) -> Message:
    known = {name.lower(): name for name in (*names, "Format")}
    headers: dict[str, list[Line]] = {}
    prose: list[str] = []
    strays: list[Line] = []
    last: list[Line] = []
    after_blank = False
    named = {number: _HEADER.fullmatch(text.lstrip()) for number, text in lines}
    last_header = max((number for number, found in named.items() if found and found[1].lower() in known), default=0)
    for number, text in lines:
        is_indented = text[:1].isspace()
        header = None if is_indented and prose else named[number]
        name = known.get(header[1].lower()) if header else None
        if header and name:
            # Read as prose, a `Requires:` would let an unsafe selection through.
            if prose:
                raise FormatError(path, number, f"move '{name}:' above the description")
            last = headers.setdefault(name, [])
            last.append(Line(number, header[2]))
        elif text.lstrip().startswith("#") and not prose and number < last_header:
            continue
        elif is_indented and last and not prose:
            last.append(Line(number, text.strip()))
        elif header and not is_indented and not prose and (not after_blank or _is_near(header[1], known)):
            strays.append(Line(number, header[1]))
        elif text or prose:
            prose.append(text)
        after_blank = not text
    for line in headers.get("Format", []):
        check_format(path, line)
    if strays:
        raise FormatError(path, strays[0].number, unknown("header", strays[0].text, known.values()))
    return Message(headers, re.sub(r"\n{3,}", "\n\n", "\n".join(prose).rstrip()))


def _is_near(word: str, names: Collection[str]) -> bool:
    """Tells a misspelt header from prose that starts like "Note: ..."."""
    return bool(difflib.get_close_matches(word.lower(), list(names), cutoff=0.75))
