"""Finds a line of the owner's that may work round a fault, although its fix still fits.

A fix is written to be right beside such a line, so that it fits does not show that the run has the fault. A statement is
the owner's if no release of the script has it. It raises a doubt if it stands near the fix, has one of the variables of
the fix's lines, or reads a flag of the fault's condition. docs/maintainers/measurements.md says how much that catches.
"""

from __future__ import annotations

import ast
import builtins
import re
from functools import cached_property
from typing import NamedTuple

from diffmend.matching import ALONE, is_log, marked_statements
from diffmend.patchfile import Target, read_condition
from diffmend.planning import Unit
from diffmend.syntax.nodes import own_nodes, plain_names
from diffmend.workspace import File

_NEAR = 10  # lines
_VARIABLE = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_EVERYWHERE = {"args", "accelerator", "self", "logger", "os", "torch", "np", "F", *dir(builtins)}


class _Statement(NamedTuple):
    line: int
    variables: set[str]
    attributes: set[str]


class Workarounds:
    """Of one file."""

    def __init__(self, target: Target, file: File) -> None:
        self._target = target
        self._file = file

    def line_for(self, unit: Unit) -> int:
        """Return the line of the base that is nearest to the fix among those that raise a doubt, or 0."""
        base, path = self._file.base, self._file.upstream_path
        if not (base and self._statements):
            return 0
        lines: set[int] = set()
        variables: set[str] = set()
        for edit in unit.fits[path].edits:
            if not edit.key:
                first, last = base.line_at(edit.start), base.line_at(edit.end)
                lines.update(range(first, last + 1))
                variables.update(_VARIABLE.findall(f"{base.lines(first, last)} {edit.text}"))
        variables -= _EVERYWHERE
        flags: set[str] = set()
        for condition in unit.patch.conditions_of(path):
            flags |= plain_names(ast.walk(read_condition(condition)))

        doubts = []
        for own in self._statements if lines else ():
            distance = min(abs(own.line - line) for line in lines)
            if distance <= _NEAR or own.variables & variables or own.attributes & flags:
                doubts.append((distance, own.line))
        return min(doubts, default=(0, 0))[1]

    @cached_property
    def _statements(self) -> list[_Statement]:
        """The owner's, without those that log. There are none where upstream's statements are not known."""
        base, path = self._file.base, self._file.upstream_path
        if not base or self._file.is_stock:
            return []
        released = set().union(*self._target.history.statements_of(path))
        if not released:
            return []
        found = []
        with base.bounded():
            for node, _, _, marks in marked_statements(base.tree):
                if marks[ALONE] not in released and not is_log(node):
                    parts = own_nodes(node)
                    attributes = {part.attr for part in parts if isinstance(part, ast.Attribute)}
                    found.append(_Statement(node.lineno, plain_names(parts), attributes))
        return found
