"""Checks that the names and flags of new code mean, where it stands, what the patch means by them."""

from __future__ import annotations

import ast
import builtins
import re
from typing import Any, Iterator

from diffmend.matching.hunks import Site
from diffmend.matching.matcher import Found
from diffmend.matching.steps import effects_of
from diffmend.matching.values import effect_at, flag_of, value_of, word_of
from diffmend.patchfile import Change, FilePatch, Shape
from diffmend.syntax.nodes import SIGIL, own_nodes, statements
from diffmend.syntax.scopes import Scope, assigned, top_level
from diffmend.syntax.source import Source


def check_names(source: Source, sites: list[Site], part: FilePatch) -> None:
    """Refuses new code that would read a name that the file lacks or hides, or take one that it uses."""
    added = [(site, shape, change, node) for site, shape, change in _changes(sites) for node in change.added]
    needs = {need.name for need in part.needs}
    provided = needs.union(assigned(node for *_, node in added), dir(builtins), ["__file__"])
    provided.update(node.arg for *_, node in added if isinstance(node, ast.arg))
    for site, shape, change, node in added:
        assert site.match
        scope, found = site.match.scope.innermost(site.line), site.match.found
        parts = own_nodes(node) if change.kind == "header" else list(ast.walk(node))
        spelt = [part for part in parts if isinstance(part, ast.Name)]
        names = {name.id for name in spelt if not name.id.startswith(SIGIL)}
        inner = {name.id for name in spelt if isinstance(name.ctx, ast.Store)}
        inner.update(part.arg for part in parts if isinstance(part, ast.arg))
        matched = shape.before.names.union(assigned(old for each in shape.changes for old in each.removed))
        for name in sorted(names - inner - provided - matched):
            if not scope.sees(name):
                raise source.conflict(site.line, f"the fix reads `{name}`, which is not defined here")
        for name in sorted(names & needs):
            home = scope.binding(name)
            line = home and home.parent and (home.line if name in home.parameters else _line_that_binds(home, name))
            if line:
                raise source.conflict(line, f"the fix needs the name `{name}`, which means something else here")
        theirs = {word for name in spelt if name.id in found for word in _names_in(found[name.id])}
        own = {node.arg} if isinstance(node, ast.arg) else set(assigned(parts if change.kind == "header" else [node]))
        for name in sorted((own | inner) - matched - {"_"}):
            if name in theirs or (name in own and scope.uses(name)):
                line = _line_that_binds(scope, name) or site.line
                raise source.conflict(line, f"the fix assigns `{name}`, which this code uses already; rename yours")
        for call in filter(flag_of, parts):
            _refuse_taken_flag(source, call, found, [found[old] for old in change.removed])


def words_read(sites: list[Site], part: FilePatch) -> set[str]:
    """Each `.attribute` and `[key]` that the new code reads and does not set, and the flags that its plugin functions read."""
    read = {word for need in part.needs for word in re.findall(r"\bargs(\.\w+)", need.code)}
    made: set[str] = set()
    for site, _, change in _changes(sites):
        assert site.match
        effect = effects_of(change, site.match.found)[1]
        read.update(word for value in effect.reads for word in value[1:])
        made.update(value[-1] for value in effect.sets)
    return read - made


def words_read_already(sites: list[Site]) -> set[str]:
    """Those that the code which goes reads too, so that they are there."""
    effects = (effects_of(change, site.match.found)[0] for site, _, change in _changes(sites) if site.match)
    return {word for effect in effects for value in effect.reads for word in value[1:]}


def names_removed(sites: list[Site]) -> set[str]:
    """The names, attributes and keys that the old code sets and the new code does not."""
    old: set[str] = set()
    new: set[str] = set()
    for site, _, change in _changes(sites):
        assert site.match
        for words, effect in zip((old, new), effects_of(change, site.match.found)):
            words.update(map(word_of, effect.sets))
        old.update(site.match.found[node].arg for node in change.removed if isinstance(node, ast.arg))
    return old - new


def check_flags(source: Source, sites: list[Site], words: set[str]) -> None:
    """Refuses to read a flag that the file's parser lacks, unless other modules get the namespace and may add to it."""
    missing = {
        word
        for word in words
        if word[0] == "." and not re.search(rf"[.-]{word[1:].replace('_', '[-_]')}\b", source.text)
    }
    for site, _, change in _changes(sites) if missing and "add_argument" in source.text else ():
        assert site.match
        for value in sorted(effects_of(change, site.match.found)[1].reads):
            if len(value) > 1 and value[1] in missing and _holds_just_flags(source, value[0]):
                raise source.conflict(site.line, f"the fix reads --{value[1][1:]}, which is no flag of this script")


def refuse_moved_assert(source: Source, part: FilePatch) -> None:
    """That an assert is gone from its place says nothing while the file can still raise for the same name."""
    shapes = [shape for variants in part.hunks for shape in variants if isinstance(shape, Shape)]
    lines = [line.text for shape in shapes for line in shape.lines if line.sign == "-"]
    words = {word for line in lines for word in re.findall(r"^\s*assert (\w+),", line)}
    for node in statements(source.tree) if words else ():
        inner = list(statements(node)) if isinstance(node, ast.If) else []
        if isinstance(node, ast.Assert) or any(isinstance(each, (ast.Raise, ast.Assert)) for each in inner):
            for word in sorted(words.intersection(map(word_of, effect_at(source, node).reads))):
                raise source.conflict(
                    node.lineno, f"this may still refuse a run for its `{word}`, in a way of its own"
                )


def _holds_just_flags(source: Source, name: str) -> bool:
    nodes = list(ast.walk(source.tree))
    flags = set(map(flag_of, nodes))
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute) and value_of(node.value) == (name,)}
    own = {getattr(scope.node, "name", "") for scope in top_level(source).walk()} | set(dir(builtins))
    calls = (node for node in nodes if isinstance(node, ast.Call) and "".join(value_of(node.func)) not in own)
    given = (each for call in calls for each in (*call.args, *(word.value for word in call.keywords)))
    return bool(read) and read <= flags and (name,) not in map(value_of, given)


def _changes(sites: list[Site]) -> Iterator[tuple[Site, Shape, Change]]:
    for site in sites:
        if isinstance(site.shape, Shape):
            yield from ((site, site.shape, change) for change in site.shape.changes)


def _names_in(bound: str | ast.AST) -> set[str]:
    return {bound} if isinstance(bound, str) else {node.id for node in ast.walk(bound) if isinstance(node, ast.Name)}


def _line_that_binds(scope: Scope, name: str) -> int:
    """Or 0. A plain import does not count."""
    nodes = (place.node for place in scope.places if name in place.head and not isinstance(place.node, ast.Import))
    return next((node.lineno for node in nodes if (name,) in effect_at(scope.source, node).sets), 0)


def _refuse_taken_flag(source: Source, call: Any, found: Found, removed: list[ast.AST]) -> None:
    def options(node: Any) -> set[object]:
        return {each.value for each in node.args if isinstance(each, ast.Constant)}

    for scope in top_level(source).walk():
        for place in scope.places:
            if place.node not in removed and any(str(option) in place.head for option in options(call)):
                other: Any
                for other in filter(flag_of, own_nodes(place.node)):
                    taken = options(other) & options(call)
                    if taken and value_of(other.func) == value_of(call.func, found):
                        raise source.conflict(
                            other.lineno, f"the fix adds {taken.pop()}, which is taken; rename yours"
                        )
