"""Rebuilds a script's argparse parser from its source, without running the script.

It repeats the script's `add_argument` calls on a parser of its own, as far as they are made of literals. argparse itself
then reads the command, so prefixes, `--flag=value` and choices work as they would in the real run. A value that the text
does not settle, such as a computed default, is `UNKNOWN`.
"""

from __future__ import annotations

import argparse
import ast
from contextlib import suppress
from typing import Any, Callable, Sequence

from diffmend.syntax.source import Source
from diffmend.system.launcher import Parser

UNKNOWN = object()
# To `bool` any word is true, even "False". The word is as true as that, and lets a condition ask what was meant.
_TYPES: dict[str, Callable[[str], object]] = {"int": int, "float": float, "str": str, "bool": str.lower}
_ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "count")
_PLAIN_SETTINGS = ("action", "nargs", "const", "default", "dest")


def parser_of(source: Source) -> Parser:
    parser = Parser(prog=source.path, add_help=False, conflict_handler="resolve")
    for call in calls_in(source):
        given = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if called(call) == "ArgumentParser" and "allow_abbrev" in given:
            parser.allow_abbrev = literal(given["allow_abbrev"]) is not False
        elif called(call) == "set_defaults":
            parser.set_defaults(**{name: literal(value) for name, value in given.items()})
        elif called(call) == "add_argument":
            with suppress(TypeError, ValueError, IndexError):  # a call that is not made of literals
                parser.add_argument(*map(ast.literal_eval, call.args), **_settings(given))
    return parser


def nodes_in(source: Source) -> list[ast.AST]:
    if nodes_in not in source.memo:
        source.memo[nodes_in] = list(ast.walk(source.tree))
    nodes: list[ast.AST] = source.memo[nodes_in]
    return nodes


def calls_in(source: Source) -> list[ast.Call]:
    calls = [node for node in nodes_in(source) if isinstance(node, ast.Call)]
    return sorted(calls, key=lambda call: call.lineno)


def called(call: ast.Call) -> str:
    """Return the name of the function or method that is called."""
    return str(getattr(call.func, "attr", "") or getattr(call.func, "id", ""))


def literal(node: ast.expr) -> Any:
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return UNKNOWN


def _settings(given: dict[str, ast.expr]) -> dict[str, Any]:
    settings = {name: literal(given[name]) for name in _PLAIN_SETTINGS if name in given}
    if getattr(given.get("action"), "attr", "") == "BooleanOptionalAction":
        return {**settings, "action": getattr(argparse, "BooleanOptionalAction", None)}
    action = settings.get("action", "store")
    if action not in _ACTIONS:
        return {"nargs": "*", "action": _Opaque, "default": UNKNOWN}
    if action in ("store", "append"):
        convert = _TYPES.get(getattr(given["type"], "id", "")) if "type" in given else str
        choices = literal(given["choices"]) if "choices" in given else ()
        if not isinstance(choices, (list, tuple)):
            choices = ()
        settings["type"] = _reader(convert, choices, settings.get("default"))
    return settings


class _Opaque(argparse.Action):
    """Stands in for an action of the script's own. It takes its arguments, and leaves the value unknown."""

    def __call__(self, *_: Any, **__: Any) -> None:
        pass


def _reader(
    convert: Callable[[str], object] | None, choices: Sequence[object], default: object
) -> Callable[[str], object]:
    """Return a `type` for argparse. `convert` is None where the script has a function of its own."""

    def read(text: str) -> object:
        if not convert or "$" in text:  # a command may be pasted with its shell variables
            return text if convert is str else UNKNOWN
        try:
            value = convert(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is no {convert.__name__}") from None
        # argparse passes a default through here too, and a default need not be among the choices.
        if choices and value not in choices and text != default:
            raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(map(str, choices))}")
        return value

    return read
