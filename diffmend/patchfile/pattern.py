"""A pattern is Python with wildcards: `$name` stands for any expression, and `...` for any statements or arguments.

So that Python's own parser can read a pattern, `as_python` respells the wildcards as names that start with `SIGIL`.
`matching.matcher` then compares the pattern's syntax tree with that of a file.
"""

from __future__ import annotations

import ast
import keyword
import re
from functools import cached_property

from diffmend.syntax.lexer import Token, code_tokens
from diffmend.syntax.nodes import (
    DEFINITIONS,
    SIGIL,
    identifiers,
    last_line_of_head,
    own_nodes,
    plain_names,
    statements,
)

VARIABLE = re.compile(SIGIL + r"\w*")
_DOLLAR = re.compile(r"\$(?=[A-Za-z_])")
_F_STRING = re.compile(r"[rR]?[fF][rR]?['\"]")
_PLAIN_STRING = re.compile(r"[\w-]+", re.ASCII)
# What the text of a node of each type must contain.
_SYMBOLS: dict[type, str] = {
    ast.List: "[",
    ast.Subscript: "[",
    ast.Dict: "{",
    ast.Call: "(",
    ast.Attribute: ".",
    ast.For: "for",
    ast.If: "if",
    ast.FunctionDef: "def",
    ast.ClassDef: "class",
    ast.Return: "return",
    ast.Assign: "=",
    ast.AugAssign: "=",
    ast.Eq: "==",
    ast.Lt: "<",
    ast.Add: "+",
}


class Pattern:
    def __init__(self, lines: list[str], tree: ast.Module) -> None:
        self.lines = lines
        self.tree = tree
        self.exact: set[ast.AST] = set()  # statements that must match whole, where context need only be found
        self.loose: set[ast.AST] = set()  # insertions, beside which others may have inserted too
        self.tracked: set[ast.AST] = set()  # nodes whose counterpart a match reports

    @cached_property
    def own_words(self) -> dict[ast.stmt, list[str]]:
        """For each statement, words that the text of any match must have. Looking for them spares most comparisons.

        The longest come first, as they tend to be the rarest.
        """
        found: dict[ast.stmt, list[str]] = {}
        for statement in statements(self.tree):
            words = set()
            for node in (statement, *own_nodes(statement)):
                words.update(_words_of(node))
            found[statement] = sorted(words, key=len, reverse=True)
        return found

    @cached_property
    def own_wildcards(self) -> dict[ast.stmt, list[str]]:
        """For each statement, the wildcards that stand for expressions in its head."""
        found = {}
        for statement in statements(self.tree):
            # The defaults and decorators of a definition are not compared.
            names = () if isinstance(statement, DEFINITIONS) else plain_names(own_nodes(statement))
            found[statement] = [name for name in names if name.startswith(SIGIL)]
        return found

    @cached_property
    def words(self) -> list[str]:
        """The names and strings that the text of any match must have, again with the longest first."""
        words: set[str] = set()
        for own in self.own_words.values():
            words.update(own)
        return sorted(words.difference(_SYMBOLS.values()), key=len, reverse=True)

    @cached_property
    def names(self) -> set[str]:
        return plain_names(ast.walk(self.tree))

    def spelling(self, node: ast.stmt) -> str:
        """Return the head of one of its statements on one line, for a message."""
        lines = self.lines[node.lineno - 1 : last_line_of_head(node)]
        return " ".join(" ".join(lines).split())


def _words_of(node: ast.AST) -> list[str]:
    """Return what the text of a match must have for this node, without its children."""
    if isinstance(node, ast.Constant):
        # Only a plain string has just one spelling.
        is_plain = isinstance(node.value, str) and _PLAIN_STRING.fullmatch(node.value)
        return str(node.value).replace("-", " ").split() if is_plain else []
    words = [_SYMBOLS[type(node)]] if type(node) in _SYMBOLS else []
    for name in identifiers(node):
        if name.isascii() and name.isidentifier():  # which leaves the wildcards out
            words.append(name)
    return words


def as_python(text: str) -> str:
    """Respell `$name`, and `...` between brackets, so that Python parses them. Every column stays where it is."""
    parts, position = [], 0
    gaps: list[str] = []  # how `...` is spelt in each bracket that is open
    previous = None
    for token in code_tokens(text):
        spelling = token.text
        if token.kind == "open":
            gaps.append(_gap_in(token, previous))
        elif token.kind == "close" and gaps:
            gaps.pop()
        elif token.text == "..." and gaps and previous and previous.text in "([{,":
            spelling = gaps[-1]
        elif "$" in token.text and (token.kind == "word" or _F_STRING.match(token.text)):
            spelling = _DOLLAR.sub(SIGIL, token.text)
        if spelling != token.text:
            parts += [text[position : token.start], spelling]
            position = token.end
        previous = token
    return "".join(parts) + text[position:]


def _gap_in(bracket: Token, previous: Token | None) -> str:
    """Return three characters that Python takes for "any items" in this bracket."""
    if bracket.text == "{":
        return "**" + SIGIL
    follows_value = previous and previous.kind in ("word", "close", "string") and not keyword.iskeyword(previous.text)
    if bracket.text == "[" and follows_value:
        return "..."  # in a subscript it is Python's own
    return "*" + SIGIL + SIGIL
