"""Refuses a fix that depends on a statement of the user's own, or on a definition that the user has removed.

`flow.py` finds the statements that a fix depends on. Each of them must be one that upstream has had, which is so if
the patch's row of known.txt has its digest. The user can vouch for any other statement with a comment.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import Sequence

from diffmend.matching.fingerprint import USE, fingerprint, structure_of
from diffmend.matching.flag_types import flags_among
from diffmend.matching.flow import Dependency
from diffmend.matching.logs import only_logs
from diffmend.matching.misses import spelling
from diffmend.matching.sites import Site
from diffmend.matching.values import effect_at
from diffmend.matching.vouching import OK_COMMENT, is_vouched_for
from diffmend.syntax.nodes import FUNCTIONS
from diffmend.syntax.scopes import Scope, top_level
from diffmend.syntax.source import Source


def digests_of(dependencies: dict[ast.stmt, Dependency]) -> dict[ast.stmt, str]:
    """Return the digest of each statement, in the order of the file. Statements that only log are left out."""
    digests = {}
    for node in sorted(dependencies, key=lambda node: (node.lineno, node.col_offset)):
        scope, depth, _, names, removed, carried = dependencies[node]
        if depth != USE or not only_logs(scope, node, set(names)):
            digests[node] = fingerprint(removed or [node], depth, names, _local_variables(scope), carried)
    return digests


def refuse_user_statements(source: Source, dependencies: dict[ast.stmt, Dependency], known: Sequence[str]) -> None:
    """Each known digest accounts for one statement, so a second copy of upstream's statement is the user's."""
    unused = Counter(known)
    unmatched = {}
    for node, digest in digests_of(dependencies).items():
        if unused[digest]:
            unused[digest] -= 1
        elif not is_vouched_for(source, node):
            unmatched[node] = structure_of(digest)
    # What is left may be upstream's statements with renamed locals.
    unused_structures = Counter(map(structure_of, unused.elements()))
    for node, structure in unmatched.items():
        if unused_structures[structure]:
            unused_structures[structure] -= 1
            continue
        dependency = dependencies[node]
        # One more `assert` or `return` like upstream's changes no value, unless the fix is about those asserts.
        may_repeat = isinstance(node, (ast.Assert, ast.Return)) and "assert" not in dependency.names
        if may_repeat and structure in map(structure_of, known):
            continue
        raise source.conflict(
            node.lineno,
            f"`{spelling(source, node)}` is not upstream's, and {dependency.reason}; "
            f"if it stays right with the fix, end the line with `{OK_COMMENT}`",
        )


def refuse_missing_words(source: Source, sites: list[Site], words: set[str], known: Sequence[str]) -> None:
    """`words` are the attributes and keys that the new code reads. Those that upstream defines must be defined here.

    A flag may also be declared in a module beside the script, as one that takes a value.
    """

    def is_declared_beside(word: str) -> bool:
        return bool(source.flags_module and any(flags_among(source.flags_module, {word})))

    for word in sorted(words.intersection(known)):
        if defines(source, word) or is_declared_beside(word):
            continue
        kind = "flag or attribute" if word.startswith(".") else "key"
        name = word.strip(".[]")
        site = next((site for site in sites if _spells(site, name)), sites[0])
        raise source.conflict(site.line, f"the fix reads upstream's {kind} `{name}`, which this file does not define")


def defines(source: Source, word: str) -> bool:
    """Whether the file has this `[key]`, or sets this `.attribute` or has it as a flag. Comments do not count.

    It searches the text, since that is much faster than a walk of the whole syntax tree.
    """
    is_attribute = word.startswith(".")
    pattern = re.escape(word.strip(".[]")).replace("_", "[-_]")
    for found in re.finditer(rf"{pattern}\b", source.text):
        line = source.line_at(found.start())
        left = source.text[source.starts[line - 1] : found.start()]
        right = source.text[found.end() : source.starts[line]]
        quote = right[:1]
        opening = f"{quote}--" if is_attribute else quote
        if quote in ("'", '"') and left.endswith(opening) and "#" not in left:
            return True
        if is_attribute and left.endswith(".") and "=" in right and _sets_attribute(source, line, word):
            return True
    return False


def _sets_attribute(source: Source, line: int, attribute: str) -> bool:
    for place in reversed(top_level(source).innermost(line).places):
        if place.node.lineno <= line:
            return any(value[-1] == attribute for value in effect_at(source, place.node).sets)
    return False


def _spells(site: Site, name: str) -> bool:
    return any(name in line.text for line in site.variant.lines)


def _local_variables(scope: Scope | None) -> set[str]:
    """Return the names that the user may have changed: the locals of this function and of those around it."""
    found: set[str] = set()
    while scope:
        if isinstance(scope.node, FUNCTIONS):
            found |= scope.bound - {inner.own_name for inner in scope.inner}
        scope = scope.parent
    return found
