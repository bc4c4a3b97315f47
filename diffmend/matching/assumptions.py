"""Checks what a patch says about the code around its own lines.

The flow of values cannot see a statement that the user deleted, nor follow a value through a library or into another
function. A patch makes up for that in two ways. An `assumes` hunk names code that must be there. A `Tied:` header
names a value that only upstream's statements may mention, wherever in the file they stand. An `allows` hunk says the
opposite of one kind of statement: that the fix is right beside it.
"""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from diffmend.errors import Conflict
from diffmend.matching.fingerprint import ORIGIN, USE, WHOLE
from diffmend.matching.logs import computes_with, is_log
from diffmend.matching.matcher import Found, Match, search
from diffmend.matching.sites import Site, line_of, miss
from diffmend.matching.values import effect_at, effect_of, value_of, variables_of, word_of, words_in
from diffmend.patchfile import CodeVariant, FilePatch
from diffmend.syntax.nodes import DEFINITIONS, SIGIL, is_docstring, statements
from diffmend.syntax.scopes import Scope, named, top_level
from diffmend.syntax.source import Source


class Declared(NamedTuple):
    """A statement on which the fix depends, by the patch's own word."""

    scope: Scope
    node: ast.stmt
    depth: str  # how much of it must be as upstream has it
    reason: str
    word: str  # through which the fix depends on it; empty where it counts as a part of its function


def refuse_unproven(source: Source, part: FilePatch) -> None:
    """Raise Conflict for an `assumes` hunk that does not match."""
    for variants, note in part.assumptions:
        if not any(line_of(source, variant) for variant in variants):
            after_path = str(miss(source, variants))[len(source.path) + 1 :]
            line, _, nearest = after_path.partition(": ")
            raise Conflict(f"{source.path}:{line}: the fix assumes that {note}, and cannot see that here: {nearest}")


def allowed_statements(source: Source, part: FilePatch) -> set[ast.stmt]:
    allowed: set[ast.stmt] = set()
    for variant in part.allowed:
        for match in search(source, variant.before, variant.scope):
            allowed.update(match.found[node] for node in variant.before.tracked)
    return allowed


def declared_dependencies(source: Source, sites: list[Site], part: FilePatch) -> Iterator[Declared]:
    """Yield the statements that must be upstream's because of the patch's assumptions and `Tied:` lines."""
    bindings = [site.match.found for site in sites if site.match]
    for variants, note in part.assumptions:
        for variant in variants:
            if not isinstance(variant, CodeVariant):
                continue
            for match in search(source, variant.before, variant.scope):
                bindings.append(match.found)
                yield from _other_setters(variant, match, note)
    for value, reason in part.tied.items():
        why = "which the fix depends on"
        if reason:
            why += f" ({reason})"
        for word in _words_for(value, bindings):
            yield from _tied_by(source, word, why)


def _other_setters(variant: CodeVariant, match: Match, note: str) -> Iterator[Declared]:
    """That a name is set as the assumption says is no evidence if another statement may set it too."""
    assignments = [node for node in statements(variant.before.tree) if isinstance(node, ast.Assign)]
    for value in sorted(effect_of(assignments, match.found).sets):
        reason = f"sets `{word_of(value)}`, while the fix assumes that {note}"
        for scope, node in _mentioning(match.scope, word_of(value)):
            if scope.binding(value[0]) is match.scope and value in effect_at(scope.source, node).written:
                yield Declared(scope, node, ORIGIN, reason, value[0])


def _tied_by(source: Source, word: str, why: str) -> Iterator[Declared]:
    """A value that is a function of the file, or is made from one, brings the statements of that function along."""
    made_from = {word}
    for scope, node in _mentioning(top_level(source), word):
        # A log line is passed over, unless it is taken whole. One that computes with the value may fail on another type.
        depth = WHOLE if is_log(node) and computes_with(node, word) else USE
        yield Declared(scope, node, depth, f"uses `{word}`, {why}", word)
        if isinstance(node, ast.Assign) and (word,) in effect_at(source, node).sets:
            made_from |= words_in(node)
    for function in _functions_behind(source, made_from):
        for place in function.places:
            if not is_docstring(place.node):
                yield Declared(function, place.node, USE, f"is a part of `{function.name[1:]}`, {why}", "")


def _words_for(value: str, bindings: list[Found]) -> list[str]:
    """Return the word itself, or the names that a `$variable` stands for in this file."""
    if not value.startswith("$"):
        return [value]
    words = set()
    for found in bindings:
        bound = found.get(value.replace("$", SIGIL))
        if isinstance(bound, str):
            words.add(bound)
        elif bound is not None and value_of(bound):
            words.add(word_of(value_of(bound)))
    return sorted(words)


def _mentioning(outer: Scope, word: str) -> Iterator[tuple[Scope, ast.stmt]]:
    for scope, place in outer.walk_places():
        is_declaration = isinstance(place.node, (*DEFINITIONS, ast.Import, ast.ImportFrom))
        if word in place.head and not is_declaration and word in words_in(place.node):
            yield scope, place.node


def _functions_behind(source: Source, names: set[str]) -> list[Scope]:
    """Return the file's functions of these names, and those that they use in turn. Of a class, all its methods."""
    found: list[Scope] = []
    waiting, seen = sorted(names), set(names)
    while waiting:
        for definition in named(source, waiting.pop()):
            for scope in definition.walk():
                found.append(scope)
                used: set[str] = set()
                for place in scope.places:
                    used |= variables_of(effect_at(source, place.node).reads)
                waiting += sorted(used - seen)
                seen |= used
    return found
