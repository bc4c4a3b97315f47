"""Says why a pattern was not found: the first statement that is missing, and the nearest thing to it."""

from __future__ import annotations

import ast
import difflib
import re

from diffmend.errors import Conflict
from diffmend.matching.matcher import Matcher
from diffmend.patchfile import Shape
from diffmend.syntax import scopes
from diffmend.syntax.nodes import blocks, is_gap, statements
from diffmend.syntax.source import Source


def nearest_miss(source: Source, shapes: list[Shape]) -> Conflict:
    attempts = []
    for shape in shapes:
        for scope in scopes.named(source, shape.scope) if shape.scope else scopes.top_level(source).walk():
            matcher = Matcher(source, shape.before)
            matcher.within(scope)
            words = sum(word in scope.text for word in shape.before.words)
            nearness = bool(shape.scope), len(matcher.seen), words, -len(scope.text)
            attempts.append((nearness, shape, scope, matcher))
    if not attempts:
        return source.conflict(1, f"there is no function or class `{shapes[0].scope}`")
    _, shape, scope, matcher = max(attempts, key=lambda attempt: attempt[0])
    wanted = [node for node in statements(shape.before.tree) if not is_gap(node)]
    missing = next((node for node in wanted if node not in matcher.seen), None)
    if missing is None:
        block = next((node for node in wanted if node in shape.before.exact), wanted[0])
        return source.conflict(
            matcher.seen[block], f"`{shape.before.spelling(block)}` holds more than the patch knows of"
        )
    expected = shape.before.spelling(missing)
    candidates = [(node, spelling(source, node)) for node in statements(scope.node)]
    if not candidates:
        return source.conflict(scope.line, f"expected `{expected}`, found no code")
    nearest, found = max(candidates, key=lambda candidate: _likeness(expected, candidate[1]))
    aside = ", but in another place or with other names" * matcher.fits_head(missing, nearest)
    return source.conflict(nearest.lineno, f"expected `{expected}`, nearest is `{found}`{aside}")


def nearest_line(source: Source, wanted: list[str]) -> Conflict:
    lines = [source.line(number).rstrip() for number in range(1, len(source.starts))]
    expected = next((line for line in wanted if line not in lines), wanted[-1])
    found = max(lines, key=lambda line: _likeness(expected, line))
    return source.conflict(lines.index(found) + 1, f"expected `{expected}`, nearest is `{found[:120]}`")


def spelling(source: Source, node: ast.stmt) -> str:
    text = source.line(node.lineno) if next(blocks(node), None) else source.text_of(node)
    text = " ".join(text.split())
    return text if len(text) <= 120 else text[:117] + "..."


def _likeness(expected: str, found: str) -> float:
    left, right = (re.findall(r"\w+|[^\w\s$'\"]", text) for text in (expected, found))
    matcher = difflib.SequenceMatcher(None, left, right, autojunk=False)
    shared = sum(len("".join(left[at : at + size])) for at, _, size in matcher.get_matching_blocks())
    return shared + matcher.ratio()
