"""Fills a hunk's new lines with what its pattern bound, in the file's indentation and line ends."""

from __future__ import annotations

import ast
import re

from diffmend.matching.matcher import Found
from diffmend.patchfile import VARIABLE
from diffmend.syntax.lexer import lines_in_strings, tokens
from diffmend.syntax.source import NEWLINE, Source

_ATOMS = (ast.Name, ast.Attribute, ast.Call, ast.Subscript, ast.List, ast.Dict, ast.Set, ast.JoinedStr)
_BRACKETED = (ast.ListComp, ast.SetComp, ast.DictComp)
_WEAKEST = (ast.Tuple, ast.Yield, ast.YieldFrom, ast.NamedExpr, ast.GeneratorExp)
_OPENS_A_SLOT = re.compile(r"(^|[(\[,]|(?<![=!<>])=|\breturn)\s*\Z")
_ENDS_A_SLOT = re.compile(r"\s*([)\],]|\Z)")


def render(source: Source, template: str, found: Found, indent: str) -> str:
    """The new code. Every line but the first is indented: the first goes where the edit starts."""
    kept = lines_in_strings(template)
    lines = []
    for number, line in enumerate(template.split("\n")):
        if line and number not in kept:
            levels, odd = divmod(len(line) - len(line.lstrip(" ")), 4)
            line = (indent if number else "") + source.indent_unit * levels + " " * odd + line.lstrip(" ")
        lines.append(line)
    code = "\n".join(lines)

    def fill(variable: re.Match[str]) -> str:
        value = found[variable[0]]
        if isinstance(value, str):
            return value
        left, right = code[: variable.start()], code[variable.end() :]
        line = left.rpartition("\n")[2]
        margin = line[: len(line) - len(line.lstrip())] if "\n" in left else indent
        text = _shift(NEWLINE.sub("\n", source.text_of(value)), source.indent(value.lineno), margin)
        return guard(value, text, left, right)

    return VARIABLE.sub(fill, code).replace("\n", source.eol)


def guard(node: ast.AST, text: str, left: str, right: str) -> str:
    """Puts an expression in parentheses if the code left and right of it would otherwise split it."""
    outer = [token for token in tokens(text) if token.depth == 0]
    if [token.text for token in outer] == ["(", ")"]:
        return text
    if isinstance(node, _WEAKEST) or any(token.kind == "newline" for token in outer):
        return f"({text})"
    if isinstance(node, ast.Constant):
        return f"({text})" if isinstance(node.value, int) and right.startswith(".") else text
    if isinstance(node, _ATOMS + _BRACKETED) or (_OPENS_A_SLOT.search(_bare(left)) and _ENDS_A_SLOT.match(right)):
        return text
    return f"({text})"


def _bare(code: str) -> str:
    # A comment that ends in a comma opens nothing.
    return "#" if "#" in code.rstrip().rpartition("\n")[2] else code[-200:]


def _shift(code: str, old: str, new: str) -> str:
    kept = lines_in_strings(code) | {0}
    lines = code.split("\n")
    return "\n".join(
        new + line[len(old) :] if line and n not in kept and line.startswith(old) else line
        for n, line in enumerate(lines)
    )
