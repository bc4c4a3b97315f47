"""Finds out whether a script may take flags from anywhere but its command: a file, a list in its code, or a dictionary.

If it does, the command says nothing sure about any flag, and every finding that depends on one says "may".
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from typing import Collection

from diffmend.scan.parsers import called, calls_in, nodes_in
from diffmend.syntax.nodes import FUNCTIONS
from diffmend.syntax.source import Source

_PARSING = ("parse_args", "parse_known_args", "parse_intermixed_args")
_FLAGS_OF_A_NAMESPACE = 3  # a name of which this many flags are read holds the parsed flags


def namespaces_in(source: Source, flags: Collection[str]) -> set[str]:
    """Return the names under which the script keeps its parsed flags, such as `args`."""
    read: dict[str, set[str]] = defaultdict(set)
    names = set()
    for node in nodes_in(source):
        if isinstance(node, ast.Attribute) and node.attr in flags:
            read[owner_of(node)].add(node.attr)
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call) and called(node.value) in _PARSING:
            names.add(_last_name(node.targets[0]))
    names.update(name for name, own in read.items() if len(own) >= _FLAGS_OF_A_NAMESPACE)
    return names - {"", "self"}


def owner_of(node: ast.Attribute) -> str:
    """Return the `args` of `args.name` or `self.args.name`."""
    return _last_name(node.value)


def line_of_other_source(source: Source, namespaces: Collection[str]) -> int:
    """Return the first line that may bring flags from elsewhere, or 0."""
    parsing = _parsing_functions(source)
    lines = [call.lineno for call in calls_in(source) if _brings_flags(call, namespaces, parsing)]
    for node in nodes_in(source):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and _is_set_wholesale(node, namespaces):
            lines.append(node.lineno)
        if isinstance(node, ast.Assign) and _replaces_namespace(node, namespaces, parsing):
            lines.append(node.lineno)
    return min(lines, default=0)


def _parsing_functions(source: Source) -> dict[str, set[str]]:
    """Map argparse's methods, and the script's functions that hand them a parameter, to the parameters handed on."""
    handed_on: set[str] = set()
    found = dict.fromkeys(_PARSING, handed_on)
    calls = [call for call in calls_in(source) if called(call) in _PARSING]
    for node in nodes_in(source):
        if not isinstance(node, FUNCTIONS):
            continue
        parameters = {each.arg for each in node.args.args}
        has_list_default = any(isinstance(each, (ast.List, ast.Name)) for each in node.args.defaults)
        for call in calls:
            is_inside = node.lineno <= call.lineno <= (node.end_lineno or 0)
            if is_inside and call.args and _last_name(call.args[0]) in parameters and not has_list_default:
                handed_on.add(_last_name(call.args[0]))
                found[node.name] = handed_on
    return found


def _brings_flags(call: ast.Call, namespaces: Collection[str], parsing: dict[str, set[str]]) -> bool:
    name = called(call)
    if name in parsing:
        given = [*call.args, *(keyword.value for keyword in call.keywords)]
        return not all(_is_the_command_line(each, parsing[name]) for each in given)
    if name == "set_defaults":
        return any(keyword.arg is None for keyword in call.keywords)
    if name == "setattr":
        return bool(call.args) and _last_name(call.args[0]) in namespaces
    changes = name in ("update", "setdefault", "extend", "append", "insert") and isinstance(call.func, ast.Attribute)
    return changes and _is_container(getattr(call.func, "value", call), namespaces)


def _is_the_command_line(node: ast.expr, parameters: Collection[str]) -> bool:
    if isinstance(node, ast.Constant):
        return node.value is None
    if isinstance(node, ast.Subscript):
        return _last_name(node.value) == "argv"
    return isinstance(node, ast.Name) and node.id in parameters


def _is_container(node: ast.AST, namespaces: Collection[str]) -> bool:
    """Whether this is `sys.argv`, `vars(args)` or `args.__dict__`."""
    if isinstance(node, ast.Call):
        return called(node) == "vars" and bool(node.args) and _last_name(node.args[0]) in namespaces
    if isinstance(node, ast.Attribute):
        return node.attr == "argv" or (node.attr == "__dict__" and owner_of(node) in namespaces)
    return False


def _is_set_wholesale(node: ast.Attribute | ast.Subscript, namespaces: Collection[str]) -> bool:
    """As in `sys.argv += more` or `vars(args)[name] = value`."""
    container = node.value if isinstance(node, ast.Subscript) else node
    return isinstance(node.ctx, ast.Store) and _is_container(container, namespaces)


def _replaces_namespace(node: ast.Assign, namespaces: Collection[str], parsing: Collection[str]) -> bool:
    """As in `args = merge(args, config)`, `args = Namespace(**config)` or `args = load("run.yaml")`."""
    call = node.value
    if _last_name(node.targets[0]) not in namespaces or not isinstance(call, ast.Call) or called(call) in parsing:
        return False
    return bool(call.args or call.keywords) and not re.search(r"(?i)copy", called(call))


def _last_name(node: ast.AST) -> str:
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))
