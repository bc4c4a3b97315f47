"""A small lexer that tells code from strings and comments, and counts brackets.

The standard library's `tokenize` does not serve here. It stops at the `$` of a pattern, it splits f-strings from
Python 3.12 on, and it is slower.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

_COMMENT = r"(?P<comment>#[^\r\n]*)"
_QUOTED = (
    r"(?:'''(?:\\.|[^\\])*?'''|\"\"\"(?:\\.|[^\\])*?\"\"\""
    r"|'(?:\\\r\n|\\.|[^\\'\n])*'|\"(?:\\\r\n|\\.|[^\\\"\n])*\")"
)
_TOKEN = re.compile(
    rf"{_COMMENT}|(?P<string>[rRbBuUfF]{{0,2}}{_QUOTED})"
    r"|(?P<word>\$?\w+)|(?P<open>[(\[{])|(?P<close>[)\]}])|(?P<newline>\r\n|\r|\n)"
    r"|(?P<operator>\.\.\.|[-+*/%&|^@<>=!:]=|[^\s\\])",
    re.DOTALL,
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    depth: int  # of the brackets around it; a bracket does not count itself


def tokens(text: str, start: int = 0) -> Iterator[Token]:
    depth = 0
    for found in _TOKEN.finditer(text, start):
        kind = str(found.lastgroup)
        if kind == "close":
            depth -= 1
        yield Token(kind, found[0], found.start(), found.end(), depth)
        if kind == "open":
            depth += 1


def code_tokens(text: str, start: int = 0) -> Iterator[Token]:
    return (token for token in tokens(text, start) if token.kind not in ("comment", "newline"))


def lines_in_strings(text: str) -> set[int]:
    """Return the lines, counted from 0, that continue a string. Their indentation is part of its value."""
    inside: set[int] = set()
    if "\n" not in text:
        return inside
    for found in re.finditer(f"(?s){_COMMENT}|{_QUOTED}", text):
        if "\n" in found[0]:
            first = text.count("\n", 0, found.start()) + 1
            inside.update(range(first, first + found[0].count("\n")))
    return inside
