"""A statement's digest. It is the same on every Python, in any layout, and whatever the locals are called."""

from __future__ import annotations

import ast
import hashlib
from typing import Any, Collection

from diffmend.matching.values import flag_of, value_of
from diffmend.syntax.nodes import BLOCKS, DEFINITIONS, identifiers, own_nodes

SHAPE = 6  # hex digits for the shape; two more tell statements of one shape apart by their names
WHOLE, USE, ORIGIN = "whole", "use", "origin"
_IGNORED = {"ctx", "kind", "type_comment", "type_params", "annotation", "returns"}


def fingerprint(
    code: list[ast.AST], depth: str, tied: Collection[str], variables: Collection[str], blank: Collection[ast.AST]
) -> str:
    """`tied` are the names in question, `variables` those that may be renamed, and `blank` the parts that do not count.

    WHOLE takes all of the statement. USE leaves out its blocks, its messages, the numbers that it asserts, and keyword
    arguments without those names. ORIGIN says only what kind of thing the statement makes, so it leaves out its targets
    and all arguments.
    """
    names: dict[str, int] = {}
    own = {
        part.id
        for node in code
        for part in own_nodes(node)
        if isinstance(getattr(part, "ctx", None), ast.Store) and isinstance(part, ast.Name)
    }

    def spell(part: Any) -> object:
        if isinstance(part, list):
            return [spell(each) for each in part]
        if not isinstance(part, ast.AST):
            return "text" if depth != WHOLE and isinstance(part, str) and " " in part else part
        if part in blank:
            return "blank"
        kind = type(part).__name__
        if isinstance(part, (ast.Name, ast.arg)):
            word = part.id if isinstance(part, ast.Name) else part.arg
            is_variable = word in variables or word in own
            return (word in tied, names.setdefault(word, len(names))) if is_variable else word
        if isinstance(part, ast.Attribute) and value_of(part) == ("self", ".args"):  # `main` was made a method
            return ("args" in tied, names.setdefault("args", len(names)))
        if kind == "Index":  # this and the next are Python 3.8's
            return spell(part.value)  # type: ignore[attr-defined]
        if kind == "ExtSlice":
            return ["Tuple", spell(part.dims)]  # type: ignore[attr-defined]
        if isinstance(part, ast.AnnAssign):
            return spell(ast.Assign([part.target], part.value))  # type: ignore[arg-type]
        if isinstance(part, ast.JoinedStr):  # Python 3.12 leaves empty strings among the parts
            return [kind, spell([each for each in part.values if getattr(each, "value", None) != ""])]
        if isinstance(part, DEFINITIONS) and depth != WHOLE:
            return [kind, part.name]
        if depth == USE and isinstance(part, ast.Call) and any(tied):
            kept = [word for word in part.keywords if not set(tied).isdisjoint(_words(word))]
            return [kind, spell(part.func), spell(part.args), spell(kept)]
        if depth == USE and isinstance(part, ast.Assert) and isinstance(part.test, ast.Compare):
            return [kind, spell([each for each in (part.test.left, *part.test.comparators) if _words(each)])]
        if depth == ORIGIN:
            if isinstance(part, ast.Assign):
                return spell(part.value)
            if isinstance(part, ast.Call):
                parsing = [word for word in part.keywords if word.arg in ("action", "nargs") and flag_of(part)]
                return [kind, spell(part.func), flag_of(part), spell(parsing)]
            if isinstance(part, (ast.Import, ast.ImportFrom)):
                return [kind, getattr(part, "module", None)]
        skipped = {*_IGNORED, *BLOCKS} if isinstance(part, ast.stmt) and depth != WHOLE else _IGNORED
        return [kind, *(spell(getattr(part, field, None)) for field in part._fields if field not in skipped)]

    shape = ascii([depth, spell(code)])
    return _hex(shape)[:SHAPE] + _hex(ascii(list(names)))[:2]


def _words(node: ast.AST) -> list[str]:
    return [word for part in ast.walk(node) if not isinstance(part, ast.keyword) for word in identifiers(part)]


def _hex(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
