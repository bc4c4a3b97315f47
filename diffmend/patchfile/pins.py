"""Reads a pins file. A pin names the commit of upstream that a target's fixes are proven on, and where to fetch it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from diffmend.errors import FormatError
from diffmend.patchfile.textfile import Line, check_format, read_lines


class Pin(NamedTuple):
    target: str  # in lower case
    label: str
    url: str
    commit: str
    tree: str


def read_pins(path: Path) -> list[Pin]:
    """Return the pins in the file's order. A target's first pin is its default."""
    pins: dict[tuple[str, str], Pin] = {}
    for number, text in read_lines(path):
        without_comment = re.sub(r"(^|\s)#.*", "", text)
        fields = list(re.finditer(r"\S+", without_comment))
        words = [field[0] for field in fields]
        if not words:
            continue
        version = re.fullmatch(r"(?i)format ?: ?(\S+)", " ".join(words))
        if version:
            check_format(path, Line(number, version[1]))
            continue
        if len(words) != 5:
            raise FormatError(path, number, f"a pin has 5 fields (target, label, URL, commit, tree), not {len(words)}")
        for kind, field in zip(("commit", "tree"), fields[3:]):
            if not re.fullmatch(r"[0-9a-fA-F]{40}", field[0]):
                raise FormatError(path, number, f"the {kind} '{field[0]}' is not 40 hex digits", field.start() + 1)
        target, label, url, commit, tree = words
        pin = Pin(target.lower(), label, url, commit.lower(), tree.lower())
        if (pin.target, pin.label) in pins:
            raise FormatError(
                path, number, f"{pin.target} already has a pin '{pin.label}'; give this one another label"
            )
        pins[pin.target, pin.label] = pin
    return list(pins.values())
