"""Refuses a fix that reads a flag whose type the user has changed.

Upstream's own lines may work with a `Path` in place of a string, or with `None` in place of a number, where the lines of
a fix do not. So known.txt holds the type of each flag that the new code reads, and this module compares it.
"""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple, Sequence

from diffmend.matching.values import dotted_name, flag_of
from diffmend.matching.vouching import OK_COMMENT, is_vouched_for
from diffmend.syntax.nodes import own_nodes
from diffmend.syntax.scopes import top_level
from diffmend.syntax.source import Source

_MAY_BE_NONE = "?"


class Flag(NamedTuple):
    name: str
    node: ast.stmt
    signature: str  # as known.txt has it: `--seed=int?` is an int whose default is None


def flags_among(source: Source, words: set[str]) -> Iterator[Flag]:
    """Yield the flags that take a value, and that one of these `.attributes` reads."""
    for _, place in top_level(source).walk_places():
        if "add_argument" not in place.head:
            continue
        for call in own_nodes(place.node):
            name = flag_of(call)
            if isinstance(call, ast.Call) and f".{name}" in words:
                settings = {keyword.arg: keyword.value for keyword in call.keywords}
                if "action" not in settings:
                    yield Flag(name, place.node, f"--{name}={_type_of(settings)}")


def _type_of(settings: dict[str | None, ast.expr]) -> str:
    converter = dotted_name(settings["type"]) if "type" in settings else "str"
    default = settings.get("default", ast.Constant(None))
    is_none = isinstance(default, ast.Constant) and default.value is None
    return converter + _MAY_BE_NONE if is_none else converter


def refuse_other_types(source: Source, words: set[str], known: Sequence[str]) -> None:
    """A default of the user's own is fine, unless it is None where upstream's never was."""
    for flag in flags_among(source, words):
        upstreams = [each for each in known if each.startswith(f"--{flag.name}=")]
        is_same = flag.signature in upstreams or flag.signature + _MAY_BE_NONE in upstreams
        if upstreams and not is_same and not is_vouched_for(source, flag.node):
            raise source.conflict(
                flag.node.lineno,
                f"the fix reads --{flag.name}, which is not declared with upstream's type or kind of default; "
                f"if the fix stays right, end the line with `{OK_COMMENT}`",
            )
