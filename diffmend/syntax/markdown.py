"""Puts other people's text into Markdown as text."""

from __future__ import annotations

import re


def escaped(text: str) -> str:
    """Also breaks `@name` and `#12`, which would notify a person or close an issue."""
    text = re.sub(r"[\\`*_\[\]<>|~&$]", lambda mark: "\\" + mark[0], text)
    text = re.sub(r"(?m)^[ \t]*(\d*)([-+=#]|(?<=\d)[.)])", r"\1\\\2", text)
    return re.sub(r"([@#])(?=\w)", r"\1&#8203;", text)


def fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}text\n{text}\n{fence}"


def link(text: str) -> str:
    return f"<{text}>" if re.fullmatch(r"https?://[^\s<>]+", text) else escaped(text)
