"""Works out the values that a script's flags have during one run, for the conditions of the patches.

The parser gives each flag a value, but a script may then set `args.flag` to something else. Such a flag is dropped from
the answer, and so counts as unknown, unless the text shows that the assignment changes nothing for this command.
"""

from __future__ import annotations

import argparse
import ast
from itertools import takewhile
from typing import Iterator, Mapping, Sequence

from diffmend.scan.parsers import UNKNOWN, called, calls_in, literal, parser_of
from diffmend.syntax.source import Source
from diffmend.system.launcher import Parser, settings_of
from diffmend.system.notices import log

_NAMESPACES = ("args", "opts", "opt", "config", "cfg", "options")  # what scripts call their parsed flags
_END_OF_COMMAND = ("&&", "||", ";", "|", "&")


def parsed_flags(source: Source, arguments: Sequence[str]) -> dict[str, object]:
    """Return the flags as the parser gives them, whatever the script makes of them later."""
    flags, _ = _parse(parser_of(source), arguments)
    return _known(flags)


def values_of(source: Source, launcher: Sequence[str], arguments: Sequence[str]) -> dict[str, object]:
    """Return the flags and the launcher's settings, without any that the text does not settle."""
    parser = parser_of(source)
    flags, other_words = _parse(parser, arguments)
    values = _known(flags)
    variables = [word for word in other_words if word.startswith("$")]
    if variables:
        log.info(f"note: {variables[0]} may stand for any flags; write them out for a sure answer")
        values = {name: value for name, value in values.items() if value != parser.get_default(name)}
    values = _as_the_script_leaves(values, source.tree)
    if any(map(_brings_own_flags, calls_in(source))):
        values = {}

    settings = settings_of(launcher)
    if "mixed_precision" in values and values["mixed_precision"] is None:  # the script leaves it to the launcher
        del values["mixed_precision"]
        if "mixed_precision" in settings:
            values["launcher_precision"] = settings["mixed_precision"]
    elif "mixed_precision" in flags:
        settings.pop("mixed_precision", None)
        values["launcher_precision"] = None
    return {**settings, **values}


def _parse(parser: Parser, arguments: Sequence[str]) -> tuple[argparse.Namespace, list[str]]:
    own_words = takewhile(lambda word: word not in _END_OF_COMMAND, arguments)
    flags, other_words = parser.parse_known_args(list(own_words))
    for word in other_words:
        if word.startswith("--"):
            log.info(f"note: {parser.prog} declares no {word.partition('=')[0]}, so it is not taken into account")
    return flags, other_words


def _known(flags: argparse.Namespace) -> dict[str, object]:
    return {name: value for name, value in vars(flags).items() if value is not UNKNOWN}


def _as_the_script_leaves(values: Mapping[str, object], tree: ast.Module) -> dict[str, object]:
    """Drop the flags to which the script itself may give another value."""
    nodes = list(ast.walk(tree))
    assigned = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store) and _flag(node)]
    always_off = {name for name, value in values.items() if not value} - set(map(_flag, assigned))
    harmless: set[ast.AST] = set()  # those of `assigned` that change nothing in this run
    left = dict(values)
    for node in nodes:
        if isinstance(node, ast.If):
            harmless.update(_harmless_under(node, always_off))
        if not isinstance(node, ast.Assign) or _flag(node.targets[0]) not in values:
            continue
        name = _flag(node.targets[0])
        if _is_method_of_flag(node.value, name) and isinstance(values[name], (str, type(None))):
            # After `args.prompt = args.prompt.replace(...)` the flag is still given, but its text is unknown.
            left[name] = values[name] and f"${name}"
            harmless.add(node.targets[0])
        elif literal(node.value) == values[name]:
            harmless.add(node.targets[0])
    changed = {_flag(node) for node in assigned if node not in harmless}
    return {name: value for name, value in left.items() if name not in changed}


def _harmless_under(branch: ast.If, always_off: set[str]) -> Iterator[ast.AST]:
    """Yield the targets of the assignments under an `if` that cannot matter.

    Either the branch needs a flag that is off. Or, deeper down, it withdraws the very flag that it tests, as a script
    does with `--resume_from_checkpoint` when it finds no checkpoint.
    """
    test = branch.test
    conditions = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
    needed = set(map(_flag, conditions)) - {""}
    if not needed:
        return
    for statement in branch.body:
        for node in ast.walk(statement):
            if not isinstance(node, ast.Assign):
                continue
            sets_tested_flag = node is not statement and _flag(test) == _flag(node.targets[0])
            if needed & always_off or (sets_tested_flag and literal(node.value) is None):
                yield from node.targets


def _is_method_of_flag(node: ast.expr, name: str) -> bool:
    return isinstance(node, ast.Call) and _flag(getattr(node.func, "value", None)) == name


def _flag(node: ast.AST | None) -> str:
    """Return the name in `args.name` or `self.args.name`, or an empty string."""
    if not isinstance(node, ast.Attribute):
        return ""
    owner = getattr(node.value, "id", None) or getattr(node.value, "attr", None)
    return node.attr if owner in _NAMESPACES else ""


def _brings_own_flags(call: ast.Call) -> bool:
    """Whether this call takes flags from a list or a file, so that the command says nothing about any of them."""
    first = call.args[0] if call.args else None
    if called(call) in ("parse_args", "parse_known_args"):
        return isinstance(first, ast.Call) or (isinstance(first, ast.List) and bool(first.elts))
    if called(call) == "set_defaults":
        return any(keyword.arg is None for keyword in call.keywords)
    return called(call) == "setattr" and getattr(first, "id", "") in _NAMESPACES
