"""Finds the lines that git merges without a conflict, and that fail or mislead once both sets of changes are in.

Git compares lines. It does not see that the user's line reads a variable which upstream has renamed further up, or that
both have added a flag of one name. A problem counts only if neither the user's file nor upstream's has it alone.
"""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.errors import Conflict
from diffmend.matching import Use, call_that_fails, use_without_definition
from diffmend.planning import line_named_in
from diffmend.syntax.nodes import DEFINITIONS, FUNCTIONS, last_line_of_head, own_nodes, statements, string_of
from diffmend.syntax.scopes import assigned, top_level
from diffmend.syntax.source import Source


def clashes_in(result: Source, own: Source, origin: Source, pinned: Source) -> dict[tuple[int, int], str]:
    """Return the first and last line of each statement at fault, with the reason."""
    try:
        result.compile()
    except Conflict as conflict:
        line = min(line_named_in(str(conflict), result.path), len(result.starts) - 1)
        return {(line, line): "the merged code does not compile here"}
    with result.bounded():
        found = [*_lost_definitions(result, own, pinned), *_lost_definitions(result, pinned, own)]
        found += _names_that_both_took(result, own, origin, pinned)
        for problems_in in (_failing_calls, _repeated_flags, _early_reads):
            known = {reason for source in (own, pinned) for _, reason in problems_in(source)}
            found += [(line, reason) for line, reason in problems_in(result) if reason not in known]
    return {_head_around(result, line): reason for line, reason in found}


def _head_around(source: Source, line: int) -> tuple[int, int]:
    *_, node = (node for node in statements(source.tree) if node.lineno <= line)
    return node.lineno, max(line, last_line_of_head(node))


def _lost_definitions(result: Source, user: Source, remover: Source) -> Iterator[tuple[int, str]]:
    """One side has taken a definition out, which a line of the other side uses."""
    seen: set[str] = set()
    removers_lines = set(remover.text.split("\n"))

    def is_harmless(use: Use) -> bool:
        return use.word in seen or (not use.is_plain_name and result.line(use.line) in removers_lines)

    while use := use_without_definition(user, result, is_harmless):
        seen.add(use.word)
        yield use.line, f"nothing defines `{use.word}` any more"


def _failing_calls(source: Source) -> Iterator[tuple[int, str]]:
    lines = list(range(1, len(source.starts)))
    while found := call_that_fails(source, lines):
        call, problem = found
        yield call.lineno, problem
        lines = [line for line in lines if not call.lineno <= line <= (call.end_lineno or 0)]


def _repeated_flags(source: Source) -> Iterator[tuple[int, str]]:
    declared = set()
    for node in statements(source.tree):
        call = getattr(node, "value", None)
        if isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "add_argument":
            for flag in filter(None, map(string_of, call.args)):
                if flag in declared:
                    yield node.lineno, f"{flag} is declared above too"
                declared.add(flag)


def _early_reads(source: Source) -> Iterator[tuple[int, str]]:
    """Upstream may have moved the line that gives a local its value to below the user's line that reads it."""
    for scope in top_level(source).walk():
        if not isinstance(scope.node, FUNCTIONS):
            continue
        unset = scope.bound - set(scope.parameters)
        for place in scope.places:
            names = [node for node in own_nodes(place.node) if isinstance(node, ast.Name) and node.id in unset]
            stored = {node.id for node in names if not isinstance(node.ctx, ast.Load)}
            for name in sorted({node.id for node in names} - stored):
                yield place.node.lineno, f"`{name}` has no value yet in `{scope.own_name}`"
            unset -= {node.id for node in names}
            if isinstance(place.node, (*DEFINITIONS, ast.Import, ast.ImportFrom)):
                unset.difference_update(assigned([place.node]))


def _names_that_both_took(result: Source, own: Source, origin: Source, pinned: Source) -> Iterator[tuple[int, str]]:
    """Two new variables or functions of one name need not mean the same. An import of one name does."""
    mine, old, new = map(_definitions_in, (own, origin, pinned))
    for key, places in _definitions_in(result).items():
        if key in mine and key in new and key not in old and len(places) > len(new[key]):
            yield places[-1], f"both have brought in a `{key[1]}` of their own"


def _definitions_in(source: Source) -> dict[tuple[str, str], list[int]]:
    """Return the lines that assign or define each name, by its scope's name and its own."""
    found: dict[tuple[str, str], list[int]] = {}
    for scope, place in top_level(source).walk_places():
        if isinstance(place.node, (ast.Assign, *DEFINITIONS)):
            for name in assigned([place.node]):
                found.setdefault((scope.name, name), []).append(place.node.lineno)
    return {key: lines for key, lines in found.items() if key[1] != "_"}
