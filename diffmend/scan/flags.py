"""Works out the values that a script's flags have during one run, for the conditions of the patches.

The parser gives each flag a value, but a script may then set `args.flag` to something else. Such a flag is dropped from
the answer, and so counts as unknown, unless the text shows that the assignment changes nothing for this command.
"""

from __future__ import annotations

import argparse
import ast
import re
from itertools import takewhile
from typing import Collection, Iterator, Mapping, NamedTuple, Sequence

from diffmend.scan.flag_sources import line_of_other_source, namespaces_in, owner_of
from diffmend.scan.launchers import settings_of
from diffmend.scan.parsers import UNKNOWN, literal, nodes_in, parser_of
from diffmend.syntax.source import Source
from diffmend.system.launcher import Command, Parser
from diffmend.system.notices import log

_USUAL_NAMESPACES = {"args", "opts", "opt", "config", "cfg", "options"}  # what scripts call their parsed flags
_END_OF_COMMAND = ("&&", "||", ";", "|", "&")
_SETTINGS_FILE = re.compile(r"(config|cfg|args|yaml)(_file|_path)?")  # such a flag may set any other
# Under an `if` about the flag itself, scripts fill these in from what this word names. Conditions mean the given value.
_FILLED_IN = {"max_train_steps": "num_train_epochs", "optimizer": "adamw", "mixed_precision": "mixed_precision"}


def parsed_flags(source: Source, arguments: Sequence[str]) -> dict[str, object]:
    """Return the flags as the parser gives them, whatever the script makes of them later."""
    flags, _ = _parse(parser_of(source.flags_module or source), arguments)
    return _known(flags)


class FlagChanges(NamedTuple):
    removed: list[str]
    added: list[str]
    defaults: dict[str, tuple[object, object]]  # before and after


def changed_flags(before: Source, after: Source) -> FlagChanges:
    old, new = (vars(parser_of(source).parse_known_args([])[0]) for source in (before, after))
    defaults = {}
    for name, value in old.items():
        if name in new and value != new[name] and UNKNOWN not in (value, new[name]):
            defaults[f"--{name}"] = value, new[name]
    return FlagChanges(
        [f"--{name}" for name in old if name not in new], [f"--{name}" for name in new if name not in old], defaults
    )


def values_of(source: Source, command: Command) -> dict[str, object]:
    """Return the flags and the launcher's settings, without any that the text does not settle."""
    parser = parser_of(source.flags_module or source)
    flags, other_words = _parse(parser, command.flags)
    values = _known(flags)
    variables = _loose_variables(command.flags, other_words)
    if variables:
        log.info(f"note: {variables[0]} may stand for any flags; write them out for a sure answer")
        values = {name: value for name, value in values.items() if value != parser.get_default(name)}
    for file in filter(None, (source, source.flags_module)):
        namespaces = namespaces_in(file, vars(flags))
        values = _Assignments(file, namespaces | _USUAL_NAMESPACES).leave(values)
        elsewhere = _other_source(file, namespaces, _known(flags), command.flags)
        if elsewhere:
            log.info(f"note: {elsewhere} may set any flag, so the command settles none")
            values = {}
            break

    settings = settings_of(command)
    if "mixed_precision" in settings:
        settings["offered_precision"] = settings["mixed_precision"]  # whether or not the script takes it
    if "mixed_precision" in values and values["mixed_precision"] is None:  # the script leaves it to the launcher
        del values["mixed_precision"]
        if "mixed_precision" in settings:
            values["launcher_precision"] = settings["mixed_precision"]
    elif "mixed_precision" in flags:
        settings.pop("mixed_precision", None)
        if "mixed_precision" in values or settings.get("offered_precision") == "no":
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


def _loose_variables(arguments: Sequence[str], other_words: Sequence[str]) -> list[str]:
    """Return the variables that are no flag's value. A flag that takes a list would swallow one."""
    variables = [word for word in other_words if re.match(r"-*\$", word)]
    for before, word in zip(arguments, arguments[1:]):
        if re.fullmatch(r"\$[\w@*]+", word) and not before.startswith("-"):
            variables.append(word)
    return variables


def _other_source(
    source: Source, namespaces: Collection[str], flags: Mapping[str, object], arguments: Sequence[str]
) -> str:
    """Return what else may set the flags of this run, or an empty string."""
    line = line_of_other_source(source, namespaces)
    if line:
        return f"line {line} of {source.path}"
    for name, value in flags.items():
        if value and isinstance(value, str) and _SETTINGS_FILE.fullmatch(name):
            return f"--{name}"
    if "fromfile_prefix_chars" in source.code and any(re.match(r"[@+%]\S+$", word) for word in arguments):
        return "a file of arguments"
    return ""


class _Assignments:
    """The places where a script sets `args.flag` itself."""

    def __init__(self, source: Source, namespaces: Collection[str]) -> None:
        self.nodes = nodes_in(source)
        self.namespaces = namespaces

    def leave(self, values: Mapping[str, object]) -> dict[str, object]:
        """Drop the flags to which the script itself may give another value."""
        attributes = [node for node in self.nodes if isinstance(node, ast.Attribute)]
        assigned = [node for node in attributes if isinstance(node.ctx, ast.Store) and self._flag(node)]
        kept = {name: values[name] for name in values.keys() - map(self._flag, assigned)}
        always_off = {name for name, value in kept.items() if not value}
        harmless: set[ast.AST] = set()  # those of `assigned` that change nothing in this run
        left = dict(values)
        for node in self.nodes:
            if isinstance(node, ast.If) and any(node.lineno <= each.lineno <= _end(node) for each in assigned):
                harmless.update(self._harmless_under(node, always_off, values))
            if not isinstance(node, ast.Assign) or self._flag(node.targets[0]) not in values:
                continue
            name = self._flag(node.targets[0])
            if self._is_method_of_flag(node.value, name) and isinstance(values[name], (str, type(None))):
                # After `args.prompt = args.prompt.replace(...)` the flag is still given, but its text is unknown.
                left[name] = values[name] and f"${name}"
                harmless.add(node.targets[0])
            elif kept.get(self._flag(node.value), literal(node.value)) == values[name]:
                harmless.add(node.targets[0])
        changed = {self._flag(node) for node in assigned if node not in harmless}
        return {name: value for name, value in left.items() if name not in changed}

    def _harmless_under(self, branch: ast.If, always_off: set[str], values: Mapping[str, object]) -> Iterator[ast.AST]:
        """Yield the targets of the assignments under an `if` that cannot matter.

        The branch may need a flag that is off, or only fill in a flag. Or, deeper down, it withdraws the very flag that
        it tests, as a script does with `--resume_from_checkpoint` when it finds no checkpoint.
        """
        test = branch.test
        conditions = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
        is_never_taken = not always_off.isdisjoint(map(self._flag, conditions))
        for statement in branch.body:
            for node in ast.walk(statement):
                if not isinstance(node, ast.Assign):
                    continue
                if is_never_taken or self._fills_in(self._flag(node.targets[0]), node.value, test, values):
                    yield from node.targets
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            yield from self._withdrawals(self._flag(test.operand), branch.orelse)
        else:
            yield from self._withdrawals(self._flag(test), branch.body)

    def _withdrawals(self, name: str, block: list[ast.stmt]) -> Iterator[ast.AST]:
        for statement in block:
            for node in ast.walk(statement):
                if node is statement or not isinstance(node, ast.Assign):
                    continue
                if self._flag(node.targets[0]) == name and literal(node.value) is None:
                    yield from node.targets

    def _fills_in(self, name: str, value: ast.expr, test: ast.expr, values: Mapping[str, object]) -> bool:
        if name in _FILLED_IN and name in ast.dump(test) and _FILLED_IN[name] in ast.dump(value):
            return True
        # `if args.seed is None:` is not taken where the command gives a seed.
        if not (isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Is, ast.Eq))):
            return False
        return literal(test.comparators[0]) is None and self._flag(test.left) == name and values.get(name) is not None

    def _is_method_of_flag(self, node: ast.expr, name: str) -> bool:
        return isinstance(node, ast.Call) and self._flag(getattr(node.func, "value", None)) == name

    def _flag(self, node: ast.AST | None) -> str:
        """Return the name in `args.name` or `self.args.name`, or an empty string."""
        return node.attr if isinstance(node, ast.Attribute) and owner_of(node) in self.namespaces else ""


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno
