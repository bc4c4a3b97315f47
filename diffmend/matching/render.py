"""Renders a hunk's new lines for one file: with what the wildcards matched, and in the file's indentation and line ends."""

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
# An expression needs no parentheses where it fills a whole argument, item or right-hand side.
_OPENS_A_SLOT = re.compile(r"(^|[(\[,]|(?<![=!<>])=|\breturn)\s*\Z")
_ENDS_A_SLOT = re.compile(r"\s*([)\],]|\Z)")


def render(source: Source, template: str, found: Found, indent: str) -> str:
    """Return the new code. Every line but the first is indented, since the first goes where the edit starts."""
    code = _reindented(template, source.indent_unit, indent)

    def fill(variable: re.Match[str]) -> str:
        value = found[variable[0]]
        if isinstance(value, str):
            return value
        left, right = code[: variable.start()], code[variable.end() :]
        line = left.rpartition("\n")[2]
        margin = line[: len(line) - len(line.lstrip())] if "\n" in left else indent
        text = _shift(NEWLINE.sub("\n", source.text_of(value)), source.indent(value.lineno), margin)
        return parenthesized(value, text, left, right)

    return VARIABLE.sub(fill, code).replace("\n", source.eol)


def _reindented(template: str, unit: str, indent: str) -> str:
    """A patch indents by four spaces. The file may indent by another `unit`."""
    in_strings = lines_in_strings(template)
    lines = []
    for number, line in enumerate(template.split("\n")):
        if line and number not in in_strings:
            code = line.lstrip(" ")
            levels, rest = divmod(len(line) - len(code), 4)
            line = unit * levels + " " * rest + code
            if number > 0:
                line = indent + line
        lines.append(line)
    return "\n".join(lines)


def parenthesized(node: ast.AST, text: str, left: str, right: str) -> str:
    """Put an expression in parentheses if the code left and right of it would otherwise split it."""
    outer = [token for token in tokens(text) if token.depth == 0]
    if [token.text for token in outer] == ["(", ")"]:
        return text
    if isinstance(node, _WEAKEST) or any(token.kind == "newline" for token in outer):
        return f"({text})"
    if isinstance(node, ast.Constant):
        would_read_as_float = isinstance(node.value, int) and right.startswith(".")
        return f"({text})" if would_read_as_float else text
    if isinstance(node, _ATOMS + _BRACKETED) or _is_slot(left, right):
        return text
    return f"({text})"


def _is_slot(left: str, right: str) -> bool:
    last_line = left.rstrip().rpartition("\n")[2]
    if "#" in last_line:  # a comment that ends in a comma opens nothing
        return False
    return bool(_OPENS_A_SLOT.search(left[-200:]) and _ENDS_A_SLOT.match(right))


def _shift(code: str, old_indent: str, new_indent: str) -> str:
    """Move the later lines of an expression that goes to another depth."""
    in_strings = lines_in_strings(code)
    lines = code.split("\n")
    for number, line in enumerate(lines):
        if number > 0 and number not in in_strings and line and line.startswith(old_indent):
            lines[number] = new_indent + line[len(old_indent) :]
    return "\n".join(lines)
