"""Puts other people's text into Markdown as text."""

from __future__ import annotations

import re


def escaped(text: str) -> str:
    """Code between backticks stays code. Also breaks `@name` and `#12`, which would notify a person or close an issue."""
    parts = re.split(r"(?<!`)(`[^`\n|]+`)(?!`)", text)
    for index in range(0, len(parts), 2):
        part = re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", lambda mark: "\\" + mark[0], parts[index])
        parts[index] = re.sub(r"([@#])(?=\w)", r"\1&#8203;", part)
    return re.sub(r"(?m)^[ \t]*(\d*)([-+=#]|(?<=\d)[.)])", r"\1\\\2", "".join(parts))


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text}\n{fence}"


def link(text: str) -> str:
    return f"<{text}>" if re.fullmatch(r"https?://[^\s<>]+", text) else escaped(text)
