"""Explains why a hunk was not found, so that a conflict points at a line of the user's file.

It takes the variant and the function that came closest, names the first statement of the pattern that is missing, and
quotes the statement of the file that is most like it.
"""

from __future__ import annotations

import ast
import difflib
import re

from diffmend.errors import Conflict
from diffmend.matching.matcher import Matcher
from diffmend.patchfile import CodeVariant
from diffmend.syntax import scopes
from diffmend.syntax.nodes import blocks, is_gap, statements
from diffmend.syntax.source import Source

_TOKEN = re.compile(r"\w+|[^\w\s$'\"]")


def nearest_miss(source: Source, variants: list[CodeVariant]) -> Conflict:
    attempts = []
    for variant in variants:
        for scope in scopes.named_or_all(source, variant.scope):
            matcher = Matcher(source, variant.before)
            matcher.within(scope)
            words = sum(word in scope.text for word in variant.before.words)
            nearness = bool(variant.scope), len(matcher.seen), words, -len(scope.text)
            attempts.append((nearness, variant, scope, matcher))
    if not attempts:
        return source.conflict(1, f"there is no function or class `{variants[0].scope}`")
    _, variant, scope, matcher = max(attempts, key=lambda attempt: attempt[0])
    wanted = [node for node in statements(variant.before.tree) if not is_gap(node)]
    missing = next((node for node in wanted if node not in matcher.seen), None)
    if missing is None:  # every head matched, so a block that the hunk removes has more in it
        block = next((node for node in wanted if node in variant.before.exact), wanted[0])
        return source.conflict(
            matcher.seen[block], f"`{variant.before.spelling(block)}` holds more than the patch knows of"
        )
    expected = variant.before.spelling(missing)
    candidates = [(node, spelling(source, node)) for node in statements(scope.node)]
    if not candidates:
        return source.conflict(scope.line, f"expected `{expected}`, found no code")
    nearest, found = max(candidates, key=lambda candidate: _likeness(expected, candidate[1]))
    message = f"expected `{expected}`, nearest is `{found}`"
    if matcher.fits_head(missing, nearest):
        message += ", but in another place or with other names"
    return source.conflict(nearest.lineno, message)


def nearest_line(source: Source, wanted: list[str]) -> Conflict:
    """The same for a file that is not Python."""
    lines = source.stripped_lines()
    expected = next((line for line in wanted if line not in lines), wanted[-1])
    found = max(lines, key=lambda line: _likeness(expected, line))
    return source.conflict(lines.index(found) + 1, f"expected `{expected}`, nearest is `{found[:120]}`")


def spelling(source: Source, node: ast.stmt) -> str:
    """Return a statement on one short line, for a message."""
    text = source.line(node.lineno) if next(blocks(node), None) else source.text_of(node)
    text = " ".join(text.split())
    return text if len(text) <= 120 else text[:117] + "..."


def _likeness(expected: str, found: str) -> float:
    """Count the characters of the tokens that both have in order. The share of those tokens breaks a tie."""
    left, right = _TOKEN.findall(expected), _TOKEN.findall(found)
    matcher = difflib.SequenceMatcher(None, left, right, autojunk=False)
    shared = sum(len("".join(left[at : at + size])) for at, _, size in matcher.get_matching_blocks())
    return shared + matcher.ratio()
