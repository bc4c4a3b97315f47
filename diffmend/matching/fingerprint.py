"""Computes the digest of a statement, by which known.txt recognises upstream's statements without holding them.

The digest is the same on every Python and in any layout. Its first six digits stand for the statement's structure, in
which locals are numbered and not named. The last two stand for their names, so that statements of one structure can be
told apart while a renamed local is still recognised.

A fix does not care about all of a statement, so there are four depths:

- WHOLE takes all of it. That is for code that the fix removes.
- HEAD leaves out its blocks and the help of a flag. That is for the marks of upstream's history.
- USE leaves out its blocks, its messages, the numbers that it asserts, and keyword arguments that have none of the
  fix's values. That is for a statement that uses what the fix changes.
- ORIGIN takes only the kind of thing that it makes, without targets and arguments. That is for a statement that sets
  what the fix reads.

Users keep known.txt files for targets of their own, so a change to any digest needs a new format of that file.
"""

from __future__ import annotations

import ast
import hashlib
from typing import Any, Collection

from diffmend.matching.values import flag_of, value_of
from diffmend.syntax.nodes import BLOCKS, DEFINITIONS, identifiers, own_nodes

WHOLE, HEAD, USE, ORIGIN = "whole", "head", "use", "origin"
_STRUCTURE_DIGITS, _NAME_DIGITS = 6, 2
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_params", "annotation", "returns"}


def fingerprint(
    code: list[ast.AST], depth: str, names: Collection[str], variables: Collection[str], blank: Collection[ast.AST]
) -> str:
    """`names` are those of the fix's values, `variables` those that may be renamed, and `blank` the parts to ignore."""
    renamable = set(variables)
    for node in code:
        for part in own_nodes(node):
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                renamable.add(part.id)
    outliner = _Outliner(depth, names, renamable, blank)
    structure = _hash([depth, outliner.outline(code)])
    return structure[:_STRUCTURE_DIGITS] + _hash(list(outliner.numbers))[:_NAME_DIGITS]


def head_digest(node: ast.stmt) -> str:
    """Names count here, since many a fix only swaps one variable for another."""
    return _hash(_Outliner(HEAD, (), set(), ()).outline(node))


def structure_of(digest: str) -> str:
    return digest[:_STRUCTURE_DIGITS]


class _Outliner:
    """Turns a syntax tree into nested lists that hold only what counts at one depth."""

    def __init__(self, depth: str, names: Collection[str], renamable: set[str], blank: Collection[ast.AST]) -> None:
        self.depth = depth
        self.names = names
        self.renamable = renamable
        self.blank = blank
        self.numbers: dict[str, int] = {}  # of the locals, in the order in which they occur

    def outline(self, part: Any) -> object:
        if isinstance(part, list):
            return [self.outline(each) for each in part]
        if not isinstance(part, ast.AST):
            is_message = isinstance(part, str) and " " in part
            return "text" if is_message and self.depth in (USE, ORIGIN) else part
        if part in self.blank:
            return "blank"
        if isinstance(part, (ast.Name, ast.arg)):
            (name,) = identifiers(part)
            return self._local(name) if name in self.renamable else name
        if isinstance(part, ast.Attribute) and value_of(part) == ("self", ".args"):  # `main` was made a method
            return self._local("args")
        return self._node(part)

    def _local(self, name: str) -> tuple[bool, int]:
        return name in self.names, self.numbers.setdefault(name, len(self.numbers))

    def _node(self, node: Any) -> object:
        kind = type(node).__name__
        if kind == "Index":  # this and the next are Python 3.8's
            return self.outline(node.value)
        if kind == "ExtSlice":
            return ["Tuple", self.outline(node.dims)]
        if isinstance(node, ast.AnnAssign):
            return self.outline(ast.Assign([node.target], node.value))  # type: ignore[arg-type]
        if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty strings among the parts
            return [kind, self.outline([each for each in node.values if getattr(each, "value", None) != ""])]
        if isinstance(node, DEFINITIONS) and self.depth in (USE, ORIGIN):
            return [kind, node.name]
        if self.depth == HEAD and isinstance(node, ast.keyword) and node.arg == "help":
            return "help"

        if self.depth == USE and isinstance(node, ast.Call) and any(self.names):
            keywords = [keyword for keyword in node.keywords if _names_in(keyword).intersection(self.names)]
            return [kind, self.outline(node.func), self.outline(node.args), self.outline(keywords)]
        if self.depth == USE and isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare):
            operands = [node.test.left, *node.test.comparators]
            return [kind, self.outline([operand for operand in operands if _names_in(operand)])]

        if self.depth == ORIGIN and isinstance(node, ast.Assign):
            return self.outline(node.value)
        if self.depth == ORIGIN and isinstance(node, ast.Call):
            flag = flag_of(node)
            parsing = [keyword for keyword in node.keywords if flag and keyword.arg in ("action", "nargs")]
            return [kind, self.outline(node.func), flag, self.outline(parsing)]
        if self.depth == ORIGIN and isinstance(node, (ast.Import, ast.ImportFrom)):
            return [kind, getattr(node, "module", None)]

        outline: list[object] = [kind]
        skips_blocks = isinstance(node, ast.stmt) and self.depth != WHOLE
        for field in node._fields:
            if field not in _IGNORED_FIELDS and not (skips_blocks and field in BLOCKS):
                outline.append(self.outline(getattr(node, field, None)))
        return outline


def _names_in(node: ast.AST) -> set[str]:
    """The name of a keyword argument itself does not count."""
    names = set()
    for part in ast.walk(node):
        if not isinstance(part, ast.keyword):
            names.update(identifiers(part))
    return names


def _hash(outline: object) -> str:
    return hashlib.sha256(ascii(outline).encode()).hexdigest()
