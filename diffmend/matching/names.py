"""Checks that the names and flags of new code mean, where it stands, what the patch means by them.

A hunk's wildcards adapt to the user's names, but its other names are fixed. The user's file may lack one of them, use
it for something else, or already have a flag that the fix adds. Each of these is a conflict.
"""

from __future__ import annotations

import ast
import builtins
import re
from functools import lru_cache
from typing import Any, Iterable, NamedTuple

from diffmend.matching.matcher import Found, Match
from diffmend.matching.placed import new_effect, old_effect
from diffmend.matching.sites import Site, changes_at
from diffmend.matching.values import Value, dotted_name, effect_at, flag_of, value_of, word_of
from diffmend.patchfile import Change, CodeVariant, FilePatch
from diffmend.syntax.nodes import SIGIL, own_nodes, plain_names, statements
from diffmend.syntax.scopes import Scope, assigned, top_level
from diffmend.syntax.source import Source

_BUILT_IN = {*dir(builtins), "__file__"}


def check_names(source: Source, sites: list[Site], part: FilePatch) -> None:
    """Refuse new code that would read a name that the file lacks or hides, or take a name that the file uses."""
    needs = {need.name for need in part.needs}
    provided = needs | _BUILT_IN
    for _, _, change in changes_at(sites):
        provided.update(assigned(change.added), _parameters(change.added))
    for site, match, change in changes_at(sites):
        for node in change.added:
            code = _NewCode(site, match, change, node)
            code.refuse_undefined(provided)
            code.refuse_hidden(needs)
            code.refuse_taken()
            for call in code.names.new_flags:
                _refuse_taken_flag(source, call, match.found, [match.found[old] for old in change.removed])


class _Names(NamedTuple):
    """The names in one statement, expression or item that a fix adds."""

    wildcards: set[str]
    fixed: set[str]
    bound_anywhere: set[str]  # in a comprehension too
    bound_in_scope: set[str]  # in the function around it
    new_flags: list[ast.AST]  # its calls of `add_argument`


@lru_cache(maxsize=None)  # they are the same in every file
def _names_in(node: ast.AST, is_header: bool) -> _Names:
    nodes = own_nodes(node) if is_header else list(ast.walk(node))
    names = plain_names(nodes)
    wildcards = {name for name in names if name.startswith(SIGIL)}
    stored = [each for each in nodes if isinstance(getattr(each, "ctx", None), ast.Store)]
    return _Names(
        wildcards=wildcards,
        fixed=names - wildcards,
        bound_anywhere=plain_names(stored) | _parameters(nodes),
        bound_in_scope=_parameters([node]).union(assigned(nodes if is_header else [node])),
        new_flags=list(filter(flag_of, nodes)),
    )


class _NewCode:
    """One statement, expression or item that a fix adds, at its place in the file."""

    def __init__(self, site: Site, match: Match, change: Change, node: ast.AST) -> None:
        assert isinstance(site.variant, CodeVariant)
        self.line = site.line
        self.scope = match.scope.innermost(site.line)
        self.found = match.found
        self.names = _names_in(node, is_header=change.kind == "header")
        # The names that the hunk's own context has are in the file, with the meaning that the patch expects.
        self.matched = site.variant.before.names.union(assigned(site.variant.parsed.removed))

    def refuse_undefined(self, provided: set[str]) -> None:
        for name in sorted(self.names.fixed - self.names.bound_anywhere - provided - self.matched):
            if not self.scope.sees(name):
                raise self.scope.source.conflict(self.line, f"the fix reads `{name}`, which is not defined here")

    def refuse_hidden(self, needs: set[str]) -> None:
        """A local of the user's would hide an import or a function that the fix puts at the top level."""
        for name in sorted(self.names.fixed & needs):
            home = self.scope.binding(name)
            if not home or not home.parent:
                continue
            line = home.line if name in home.parameters else _line_that_binds(home, name)
            if line:
                raise home.source.conflict(line, f"the fix needs the name `{name}`, which means something else here")

    def refuse_taken(self) -> None:
        users_names: set[str] = set()  # in the code that the wildcards carry into the new code
        for wildcard in self.names.wildcards.intersection(self.found):
            bound = self.found[wildcard]
            users_names |= {bound} if isinstance(bound, str) else plain_names(ast.walk(bound))
        for name in sorted((self.names.bound_in_scope | self.names.bound_anywhere) - self.matched - {"_"}):
            if name in users_names or (name in self.names.bound_in_scope and self.scope.uses(name)):
                line = _line_that_binds(self.scope, name) or self.line
                message = f"the fix assigns `{name}`, which this code uses already; rename yours"
                raise self.scope.source.conflict(line, message)


def words_read(sites: list[Site], part: FilePatch) -> set[str]:
    """Return each `.attribute` and `[key]` that the new code reads and does not set. Its plugin functions count too."""
    read, made = set(), set()
    for need in part.needs:
        read.update(re.findall(r"\bargs(\.\w+)", need.code))
    for _, match, change in changes_at(sites):
        new = new_effect(change, match.found)
        read |= _attributes_and_keys(new.reads)
        for value in new.sets:
            made.add(value[-1])
    return read - made


def words_read_already(sites: list[Site]) -> set[str]:
    """Return each `.attribute` and `[key]` that the old code reads. The file must have those."""
    read: set[str] = set()
    for _, match, change in changes_at(sites):
        read |= _attributes_and_keys(old_effect(change, match.found).reads)
    return read


def names_removed(sites: list[Site]) -> set[str]:
    """Return the names, attributes and keys that the old code sets and the new code does not."""
    before: set[str] = set()
    after: set[str] = set()
    for _, match, change in changes_at(sites):
        old, new = old_effect(change, match.found), new_effect(change, match.found)
        before.update(map(word_of, old.sets), _parameters(match.found[node] for node in change.removed))
        after.update(map(word_of, new.sets))
    return before - after


def check_flags(source: Source, sites: list[Site], words: set[str]) -> None:
    """Refuse to read a flag that the file's parser lacks. This is for patches that have no row in known.txt."""
    if "add_argument" not in source.text:
        return
    missing = set()
    for word in words:
        spellings = word[1:].replace("_", "[-_]")
        if word.startswith(".") and not re.search(rf"[.-]{spellings}\b", source.text):
            missing.add(word)
    for site, match, change in changes_at(sites):
        new = new_effect(change, match.found)
        for value in sorted(new.reads):
            if len(value) > 1 and value[1] in missing and _holds_just_flags(source, value[0]):
                raise source.conflict(site.line, f"the fix reads --{value[1][1:]}, which is no flag of this script")


def refuse_moved_assert(source: Source, part: FilePatch) -> None:
    """A fix may remove `assert NAME, ...`. That it is gone says nothing while the file can still raise for that name."""
    asserted: set[str] = set()
    for variant in part.variants:
        for line in variant.lines:
            if isinstance(variant, CodeVariant) and line.sign == "-":
                asserted.update(re.findall(r"^\s*assert (\w+),", line.text))
    if not asserted:
        return
    for node in filter(_may_refuse, statements(source.tree)):
        read = map(word_of, effect_at(source, node).reads)
        for word in sorted(asserted.intersection(read)):
            raise source.conflict(node.lineno, f"this may still refuse a run for its `{word}`, in a way of its own")


def _may_refuse(node: ast.stmt) -> bool:
    if isinstance(node, ast.If):
        return any(isinstance(inner, (ast.Raise, ast.Assert)) for inner in statements(node))
    return isinstance(node, ast.Assert)


def _holds_just_flags(source: Source, name: str) -> bool:
    """Whether the file reads only its own flags from this variable, and gives it to no module that could add more."""
    own_functions = {scope.own_name for scope in top_level(source).walk()} | set(dir(builtins))
    flags, read = set(), set()
    for node in ast.walk(source.tree):
        flags.add(flag_of(node))
        if isinstance(node, ast.Attribute) and value_of(node.value) == (name,):
            read.add(node.attr)
        if isinstance(node, ast.Call) and dotted_name(node.func) not in own_functions:
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            if (name,) in map(value_of, arguments):
                return False
    return bool(read) and read <= flags


def _attributes_and_keys(values: Iterable[Value]) -> set[str]:
    words: set[str] = set()
    for value in values:
        words.update(value[1:])
    return words


def _parameters(nodes: Iterable[ast.AST]) -> set[str]:
    return {node.arg for node in nodes if isinstance(node, ast.arg)}


def _line_that_binds(scope: Scope, name: str) -> int:
    """Return 0 if there is none. A plain import does not count."""
    for place in scope.places:
        is_candidate = name in place.head and not isinstance(place.node, ast.Import)
        if is_candidate and (name,) in effect_at(scope.source, place.node).sets:
            return place.node.lineno
    return 0


def _refuse_taken_flag(source: Source, call: Any, found: Found, removed: list[ast.AST]) -> None:
    """`call` is an `add_argument` that the fix adds. argparse would refuse an option that its parser has already."""
    options = _options_of(call)
    other: Any
    for _, place in top_level(source).walk_places():
        if place.node in removed or not any(str(option) in place.head for option in options):
            continue
        for other in filter(flag_of, own_nodes(place.node)):
            taken = options & _options_of(other)
            if taken and value_of(other.func) == value_of(call.func, found):
                raise source.conflict(other.lineno, f"the fix adds {taken.pop()}, which is taken; rename yours")


def _options_of(call: ast.Call) -> set[object]:
    return {argument.value for argument in call.args if isinstance(argument, ast.Constant)}
