"""Puts other people's text into Markdown so that it stays text. Pull requests and the reports of `verify` use this."""

from __future__ import annotations

import re

_INLINE_CODE = re.compile(r"(?<!`)(`[^`\n|]+`)(?!`)")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is no markup
_MENTION = re.compile(r"([@#])(?=\w)")  # `@name` would notify a person, and `#12` could close an issue
_LIST_OR_HEADING = re.compile(r"(?m)^[ \t]*(\d*)([-+=#]|(?<=\d)[.)])")


def escaped(text: str) -> str:
    """Escape all markup. Code between backticks stays code."""
    parts = _INLINE_CODE.split(text)
    for index in range(0, len(parts), 2):  # the odd parts are code
        part = _MARKUP.sub(r"\\\g<0>", parts[index])
        parts[index] = _MENTION.sub(r"\1&#8203;", part)
    return _LIST_OR_HEADING.sub(r"\1\\\2", "".join(parts))


def fenced(text: str, language: str = "text") -> str:
    """Return a code block whose fence is longer than any run of backticks in the text."""
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def link(text: str) -> str:
    if re.fullmatch(r"https?://[^\s<>]+", text):
        return f"<{text}>"
    return escaped(text)
