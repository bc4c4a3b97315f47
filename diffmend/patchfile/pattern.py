"""A pattern: Python with `$name` and `...` in it."""

from __future__ import annotations

import ast
import keyword
import re
from functools import cached_property

from diffmend.syntax.lexer import tokens
from diffmend.syntax.nodes import SIGIL, blocks, identifiers, own_nodes, statements

VARIABLE = re.compile(SIGIL + r"\w*")
_SIGNS: dict[type, str] = {ast.List: "[", ast.Subscript: "[", ast.Dict: "{", ast.Call: "(", ast.Attribute: "."}
_SIGNS.update({ast.For: "for", ast.If: "if", ast.FunctionDef: "def", ast.ClassDef: "class", ast.Return: "return"})
_SIGNS.update({ast.Assign: "=", ast.AugAssign: "=", ast.Eq: "==", ast.Lt: "<", ast.Add: "+"})


class Pattern:
    def __init__(self, lines: list[str], tree: ast.Module) -> None:
        self.lines = lines
        self.tree = tree
        self.exact: set[ast.AST] = set()  # statements that must match whole, where context need only be found
        self.loose: set[ast.AST] = set()  # insertions, beside which others may have inserted too
        self.tracked: set[ast.AST] = set()  # nodes whose counterpart a match reports

    @cached_property
    def own_words(self) -> dict[ast.stmt, set[str]]:
        """For each statement, words that the text of any match has. They spare most comparisons."""
        found: dict[ast.stmt, set[str]] = {}
        for statement in statements(self.tree):
            words = found[statement] = set()
            for node in (statement, *own_nodes(statement)):
                words.update(name for name in identifiers(node) if name.isascii() and name.isidentifier())
                words.add(_SIGNS.get(type(node), ""))
                words.update(word for word in _plain_string(node).split("-") if word)
            words.discard("")
        return found

    @cached_property
    def words(self) -> set[str]:
        return {word for words in self.own_words.values() for word in words if word not in _SIGNS.values()}

    @cached_property
    def names(self) -> set[str]:
        return {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}

    def spelling(self, node: ast.stmt) -> str:
        inner = next(blocks(node), None)
        last = max(node.lineno, inner[0].lineno - 1) if inner else node.end_lineno
        return " ".join(" ".join(self.lines[node.lineno - 1 : last]).split())


def _plain_string(node: ast.AST) -> str:
    """A string constant's value, if there is only one way to spell it."""
    value = node.value if isinstance(node, ast.Constant) else None
    return value if isinstance(value, str) and re.fullmatch(r"[\w-]+", value, re.ASCII) else ""


def as_python(text: str) -> str:
    """Respells `$name`, and `...` between brackets, so that Python parses them. Every column stays."""
    found = [token for token in tokens(text) if token.kind not in ("comment", "newline")]
    parts, position = [], 0
    gaps: list[str] = []  # how `...` is spelt in each open bracket
    for index, token in enumerate(found):
        previous = found[index - 1] if index else None
        spelling = token.text
        if token.kind == "open":
            subscript = token.text == "[" and previous and previous.kind in ("word", "close", "string")
            subscript = subscript and previous and not keyword.iskeyword(previous.text)
            gaps.append("..." if subscript else "**" + SIGIL if token.text == "{" else "*" + SIGIL * 2)
        elif token.kind == "close" and gaps:
            gaps.pop()
        elif token.text == "..." and gaps and previous and previous.text in "([{,":
            spelling = gaps[-1]
        elif token.kind == "word" or re.match(r"[rR]?[fF][rR]?['\"]", token.text):
            spelling = re.sub(r"\$(?=[A-Za-z_])", SIGIL, token.text)
        parts += [text[position : token.start], spelling]
        position = token.end
    return "".join(parts) + text[position:]
