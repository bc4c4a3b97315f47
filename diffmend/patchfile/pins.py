"""The pins file: which commit of which repository a target means."""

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
    """The pins in the file's order. A target's first pin is its default."""
    pins: dict[tuple[str, str], Pin] = {}
    for number, text in read_lines(path):
        fields = list(re.finditer(r"\S+", re.sub(r"(^|\s)#.*", "", text)))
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
        pin = Pin(words[0].lower(), words[1], words[2], words[3].lower(), words[4].lower())
        if pins.setdefault((pin.target, pin.label), pin) is not pin:
            raise FormatError(
                path, number, f"{pin.target} already has a pin '{pin.label}'; give this one another label"
            )
    return list(pins.values())
