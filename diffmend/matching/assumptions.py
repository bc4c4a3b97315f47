"""What a patch says about the code around its own lines.

The flow of values cannot see a statement that the user deleted, nor follow a value through a library or into another
function. A patch makes up for that in two ways. An `assumes` hunk names code that must be there. A `Tied:` header
names a value that only upstream's statements may mention, wherever in the file they stand.
"""

from __future__ import annotations

import ast
from typing import Iterator, NamedTuple

from diffmend.errors import Conflict
from diffmend.matching import hunks
from diffmend.matching.hunks import Site
from diffmend.matching.matcher import Found, search
from diffmend.matching.values import effect_at, value_of, word_of, words_in
from diffmend.patchfile import FilePatch, Shape
from diffmend.syntax.nodes import DEFINITIONS, SIGIL, is_docstring
from diffmend.syntax.scopes import Scope, named, top_level
from diffmend.syntax.source import Source


class TiedStatement(NamedTuple):
    scope: Scope
    node: ast.stmt
    reason: str
    word: str  # by which it is tied; empty for a statement that is tied as a part of its function


def refuse_unproven(source: Source, part: FilePatch) -> None:
    for variants, note in part.assumptions:
        if not any(hunks.line_of(source, shape) for shape in variants):
            miss = str(hunks.miss(source, variants))
            line, _, nearest = miss[len(source.path) + 1 :].partition(": ")
            raise Conflict(f"{source.path}:{line}: the fix assumes that {note}, and cannot see that here: {nearest}")


def tied_statements(source: Source, sites: list[Site], part: FilePatch) -> Iterator[TiedStatement]:
    """Those that mention a value of `Tied:`. A value that is a function of the file, or is made from one, brings that along."""
    bindings = _bindings(source, sites, part) if part.tied else []
    for value, reason in part.tied.items():
        why = f" ({reason})" if reason else ""
        for word in _words_for(value, bindings):
            made_from = {word}
            for scope, node in _mentioning(source, word):
                yield TiedStatement(scope, node, f"uses `{word}`, which the fix depends on{why}", word)
                if isinstance(node, ast.Assign) and (word,) in effect_at(source, node).sets:
                    made_from |= words_in(node)
            for function in _functions_behind(source, made_from):
                told = f"is a part of `{function.name[1:]}`, which the fix depends on{why}"
                for place in function.places:
                    if not is_docstring(place.node):
                        yield TiedStatement(function, place.node, told, "")


def _bindings(source: Source, sites: list[Site], part: FilePatch) -> list[Found]:
    """What the variables of the patch's hunks and assumptions stand for in this file."""
    found = [site.match.found for site in sites if site.match]
    for assumption in part.assumptions:
        for shape in assumption.variants:
            if isinstance(shape, Shape):
                found += [match.found for match in search(source, shape.before, shape.scope)]
    return found


def _words_for(value: str, bindings: list[Found]) -> list[str]:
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


def _mentioning(source: Source, word: str) -> Iterator[tuple[Scope, ast.stmt]]:
    for scope in top_level(source).walk():
        for place in scope.places:
            if word in place.head and not isinstance(place.node, DEFINITIONS) and word in words_in(place.node):
                yield scope, place.node


def _functions_behind(source: Source, names: set[str]) -> list[Scope]:
    """The file's functions of these names, and those that they use in turn. Of a class, all its methods."""
    found: list[Scope] = []
    waiting, seen = sorted(names), set(names)
    while waiting:
        for definition in named(source, waiting.pop()):
            for scope in definition.walk():
                found.append(scope)
                used = {value[0] for place in scope.places for value in effect_at(source, place.node).reads}
                waiting += sorted(used - seen)
                seen |= used
    return found
