"""The values that a script's flags get from a command. Its parser is rebuilt from the literals of its own calls."""

from __future__ import annotations

import argparse
import ast
from contextlib import suppress
from itertools import takewhile
from typing import Any, Callable, Iterator, Mapping, Sequence

from diffmend.syntax.source import Source
from diffmend.system.launcher import Parser, settings_of
from diffmend.system.notices import log

_UNKNOWN = object()
_TYPES: dict[str, Callable[[str], object]] = {"int": int, "float": float, "str": str, "bool": bool}
_ACTIONS = ("store", "store_true", "store_false", "store_const", "append", "count")
_HOLDERS = ("args", "opts", "opt", "config", "cfg", "options")  # what a script calls its parsed flags
_ENDS = ("&&", "||", ";", "|", "&")  # what follows is another command


def parsed_flags(source: Source, arguments: Sequence[str]) -> dict[str, object]:
    """As the parser gives them, whatever the script makes of them later."""
    flags, _ = _parse(_parser_of(source.path, _calls(source)), arguments)
    return {name: value for name, value in vars(flags).items() if value is not _UNKNOWN}


def values_of(source: Source, launcher: Sequence[str], arguments: Sequence[str]) -> dict[str, object]:
    """With the launcher's settings, and without all that the text does not settle."""
    nodes, calls = list(ast.walk(source.tree)), _calls(source)
    parser = _parser_of(source.path, calls)
    flags, unknown = _parse(parser, arguments)
    values = {name: value for name, value in vars(flags).items() if value is not _UNKNOWN}
    for word in [word for word in unknown if word.startswith("$")][:1]:
        log.info(f"note: {word} may stand for any flags; write them out for a sure answer")
        values = {name: value for name, value in values.items() if value != parser.get_default(name)}
    values = _as_the_script_leaves(values, nodes)
    if any(map(_overrides, calls)):
        values = {}
    settings = settings_of(launcher)
    if values.get("mixed_precision", "") is None:  # which leaves it to the launcher
        del values["mixed_precision"]
        values.update({"launcher_precision": settings["mixed_precision"]} if "mixed_precision" in settings else {})
    elif "mixed_precision" in flags:
        settings.pop("mixed_precision", None)
        values["launcher_precision"] = None
    return {**settings, **values}


def _calls(source: Source) -> list[ast.Call]:
    return sorted((node for node in ast.walk(source.tree) if isinstance(node, ast.Call)), key=lambda call: call.lineno)


def _parse(parser: Parser, arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    flags, unknown = parser.parse_known_args(list(takewhile(lambda word: word not in _ENDS, arguments)))
    for word in (word for word in unknown if word.startswith("--")):
        log.info(f"note: {parser.prog} declares no {word.partition('=')[0]}, so it is not taken into account")
    return flags, unknown


def _as_the_script_leaves(values: Mapping[str, object], nodes: Sequence[ast.AST]) -> dict[str, object]:
    """Without the flags to which the script itself may give another value."""
    sets = [
        node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and _flag(node)
    ]
    off = {name for name, value in values.items() if not value}.difference(node.attr for node in sets)
    idle: set[ast.AST] = set()
    left = dict(values)
    for node in nodes:
        if isinstance(node, ast.If):
            idle.update(_idle_under(node, off))
        elif isinstance(node, ast.Assign) and (name := _flag(node.targets[0])) in values:
            owner = getattr(getattr(node.value, "func", None), "value", None)
            if _flag(owner) == name and isinstance(values[name], (str, type(None))):
                left[name] = values[name] and f"${name}"  # after `.replace(...)` it is given still, in unknown words
                idle.add(node.targets[0])
            elif _literal(node.value) == values[name]:
                idle.add(node.targets[0])
    changed = {node.attr for node in sets if node not in idle}
    return {name: value for name, value in left.items() if name not in changed}


def _idle_under(branch: ast.If, off: set[str]) -> Iterator[ast.AST]:
    """What a flag that is off keeps from running, and a flag's withdrawal if what it names is not found."""
    test = branch.test
    parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
    needed = set(map(_flag, parts)) - {""}
    for statement in branch.body if needed else ():
        for node in (node for node in ast.walk(statement) if isinstance(node, ast.Assign)):
            withdraws = node is not statement and _flag(test) == _flag(node.targets[0])
            if needed & off or (withdraws and _literal(node.value) is None):
                yield from node.targets


def _parser_of(name: str, calls: Sequence[ast.Call]) -> Parser:
    parser = Parser(prog=name, add_help=False, conflict_handler="resolve")
    for call in calls:
        given = {word.arg: word.value for word in call.keywords if word.arg}
        if _called(call) == "ArgumentParser" and "allow_abbrev" in given:
            parser.allow_abbrev = _literal(given["allow_abbrev"]) is not False
        elif _called(call) == "set_defaults":
            parser.set_defaults(**{name: _literal(value) for name, value in given.items()})
        elif _called(call) == "add_argument":
            with suppress(TypeError, ValueError, IndexError):  # a call that is not made of literals
                parser.add_argument(*map(ast.literal_eval, call.args), **_settings(given))
    return parser


def _settings(given: dict[str, ast.expr]) -> dict[str, Any]:
    settings = {name: _literal(given[name]) for name in given.keys() & {"action", "nargs", "const", "default", "dest"}}
    if getattr(given.get("action"), "attr", "") == "BooleanOptionalAction":
        return {**settings, "action": getattr(argparse, "BooleanOptionalAction", None)}
    if settings.get("action", "store") not in _ACTIONS:
        return {"nargs": "*", "action": _Opaque, "default": _UNKNOWN}
    if settings.get("action", "store") in ("store", "append"):
        convert = _TYPES.get(getattr(given["type"], "id", "")) if "type" in given else str
        choices = _literal(given["choices"]) if "choices" in given else None
        # A default need not be among the choices.
        settings["type"] = _reader(
            convert, choices if isinstance(choices, (list, tuple)) else (), settings.get("default")
        )
    return settings


class _Opaque(argparse.Action):
    def __call__(self, *_: Any, **__: Any) -> None:
        pass


def _reader(
    convert: Callable[[str], object] | None, choices: Sequence[object], default: object
) -> Callable[[str], object]:
    """A command may be pasted with its shell variables."""

    def read(text: str) -> object:
        if not convert or "$" in text:
            return text if convert is str else _UNKNOWN
        try:
            value = convert(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is no {convert.__name__}") from None
        if choices and value not in choices and text != default:
            raise argparse.ArgumentTypeError(f"{text!r} is none of {', '.join(map(str, choices))}")
        return value

    return read


def _literal(node: ast.expr) -> Any:
    with suppress(ValueError, TypeError):
        return ast.literal_eval(node)
    return _UNKNOWN


def _called(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", "") or getattr(call.func, "id", ""))


def _flag(node: ast.AST | None) -> str:
    """The name in `args.name`, or none."""
    if not isinstance(node, ast.Attribute):
        return ""
    return node.attr if getattr(node.value, "id", getattr(node.value, "attr", "")) in _HOLDERS else ""


def _overrides(call: ast.Call) -> bool:
    """Whether the script brings flags of its own, from a list or a file."""
    first = call.args[0] if call.args else None
    if _called(call) in ("parse_args", "parse_known_args"):
        return isinstance(first, (ast.List, ast.Call)) and bool(getattr(first, "elts", True))
    if _called(call) == "set_defaults":
        return any(word.arg is None for word in call.keywords)
    return _called(call) == "setattr" and getattr(first, "id", "") in _HOLDERS
