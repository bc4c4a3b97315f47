"""Splits shell text into words and operators.

A word keeps its parts, since a variable is filled in only when the command is reached, and is split at spaces only
outside quotes. `shlex` cannot do this: it drops the quotes, and knows neither `$(...)` nor here-documents.
"""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

TEXT, VARIABLE, OUTPUT = "text", "variable", "output"  # the kinds of parts; `output` is that of a command
_DEPTH_LIMIT = 10
_BLANKS = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_OPERATOR = re.compile(r"\d*(?:<<<|<<-?|&?>>|>&|<&|&?>\|?|<)(?!\()|&&|\|\||;;&?|;&|\|&|[;&|()\n]")
_PLAIN = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_IN_QUOTES = re.compile(r"""[^"\\$`]+""")
_NAME = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!-]")
_SINGLE_QUOTED = re.compile(r"'([^']*)'|\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_WITHIN_BRACKETS = re.compile(r"""\\.|'[^'\n]*'|[(){}]""", re.DOTALL)


class NotUnderstood(Exception):
    """A launch file, or one command in it, cannot be followed. The message gives the reason."""


class Part(NamedTuple):
    kind: str
    text: str  # for a variable, what stands between its braces
    is_quoted: bool


class Token(NamedTuple):
    line: int
    text: str  # an operator, or a word as it was typed
    parts: list[Part]  # none for an operator


def tokens_of(text: str) -> list[Token]:
    return _Lexer(text).tokens()


def simple_commands(text: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield the words of each command, also of those in `$(...)`. Nothing is filled in, and `if` or `do` is just a word."""
    if depth > _DEPTH_LIMIT:
        raise NotUnderstood(f"it has `$(...)` more than {_DEPTH_LIMIT} deep")
    words: list[str] = []
    for token in tokens_of(text):
        for part in token.parts:
            if part.kind == OUTPUT:
                yield from simple_commands(part.text, depth + 1)
        if token.parts:
            words.append("".join(part.text if part.kind == TEXT else f"${{{part.text}}}" for part in token.parts))
        elif re.fullmatch(r"[();|&\n]+", token.text):
            yield words
            words = []
    yield words


def parts_of_text(text: str) -> list[Part]:
    """Read a text that is one word whatever it holds, such as the default in `${NAME:-DEFAULT}`."""
    lexer, parts = _Lexer(text), []
    while lexer.at < len(text):
        parts += lexer.word() or [Part(TEXT, lexer.take(1), False)]
    return parts


class _Lexer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0
        self.line = 1

    def take(self, count: int) -> str:
        taken = self.text[self.at : self.at + count]
        self.at += len(taken)
        self.line += taken.count("\n")
        return taken

    def match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self.text, self.at)
        return self.take(len(found[0])) if found else ""

    def tokens(self) -> list[Token]:
        found: list[Token] = []
        documents: list[str] = []  # the words that end the here-documents of this line
        self.match(_BLANKS)
        while self.at < len(self.text):
            line, start = self.line, self.at
            if self.text.startswith("((", self.at):
                found += self._arithmetic()
                self.match(_BLANKS)
                continue
            operator = self.match(_OPERATOR)
            parts = [] if operator else self.word()
            if parts and found and found[-1].text.lstrip("0123456789") in ("<<", "<<-"):
                documents.append("".join(part.text for part in parts))
            found.append(Token(line, self.text[start : self.at], parts))
            while operator == "\n" and documents:
                self._skip_document(documents.pop(0))
            self.match(_BLANKS)
        return found

    def _arithmetic(self) -> list[Token]:
        """All that matters of `((size *= 2))` is which variables it may change, so it is read as `let size`."""
        line = self.line
        words = [
            "let",
            *re.findall(r"(?<![\w${])[A-Za-z_]\w*(?=\s*(?:[-+*/]?=(?!=)|\+\+|--))", self._bracketed("(", ")")),
        ]
        return [Token(line, word, [Part(TEXT, word, False)]) for word in words]

    def _skip_document(self, end: str) -> None:
        found = re.compile(rf"(?m)^\t*{re.escape(end)}$").search(self.text, self.at)
        line = self.line
        body = self.take((found.end() if found else len(self.text)) - self.at)
        if re.search(r"\b(accelerate launch|torchrun)\b|\bpython[\d.]* \S+\.py\b", body):
            raise NotUnderstood(f"line {line}: a here-document starts Python; move that text to a file, and scan it")

    def word(self) -> list[Part]:
        parts = []
        while True:
            plain = self.match(_PLAIN)
            two = self.text[self.at : self.at + 2]
            if plain:
                parts.append(Part(TEXT, plain, False))
            elif two.startswith(("'", "$'")):
                parts.append(self._single_quoted())
            elif two.startswith('"'):
                parts += self._double_quoted()
            elif two.startswith("\\"):
                if self.take(2) != "\\\n":
                    parts.append(Part(TEXT, two[1:], True))
            elif two.startswith(("$", "`", "<(", ">(")):
                parts.append(self._expansion(is_quoted=False))
            else:
                return parts

    def _single_quoted(self) -> Part:
        found = _SINGLE_QUOTED.match(self.text, self.at)
        if not found:
            raise NotUnderstood(f"line {self.line}: a ' is never closed; check its quotes")
        self.take(len(found[0]))
        return Part(TEXT, found[1] or found[2] or "", True)

    def _double_quoted(self) -> list[Part]:
        line, parts = self.line, []
        self.take(1)
        while not self.text.startswith('"', self.at):
            plain = self.match(_IN_QUOTES)
            if plain:
                parts.append(Part(TEXT, plain, True))
            elif self.at == len(self.text):
                raise NotUnderstood(f'line {line}: a " is never closed; check its quotes')
            elif self.text[self.at] == "\\":
                pair = self.take(2)
                parts.append(Part(TEXT, pair[1:].strip("\n") if pair[1:] in '$`"\\\n' else pair, True))
            else:
                parts.append(self._expansion(is_quoted=True))
        self.take(1)
        return parts or [Part(TEXT, "", True)]

    def _expansion(self, is_quoted: bool) -> Part:
        if self.take(1) == "`":
            end = self.text.find("`", self.at)
            if end < 0:
                raise NotUnderstood(f"line {self.line}: a ` is never closed; check its quotes")
            return Part(OUTPUT, self.take(end + 1 - self.at)[:-1], is_quoted)
        if self.text.startswith("(", self.at):
            return Part(OUTPUT, self._bracketed("(", ")"), is_quoted)
        if self.text.startswith("{", self.at):
            return Part(VARIABLE, self._bracketed("{", "}"), is_quoted)
        name = self.match(_NAME)
        return Part(VARIABLE, name, is_quoted) if name else Part(TEXT, "$", is_quoted)

    def _bracketed(self, opening: str, closing: str) -> str:
        depth = 0
        for found in _WITHIN_BRACKETS.finditer(self.text, self.at):
            if found[0] == opening:
                depth += 1
            elif found[0] == closing:
                depth -= 1
            if not depth:
                return self.take(found.end() - self.at)[1:-1]
        raise NotUnderstood(f"line {self.line}: a {opening} is never closed")
