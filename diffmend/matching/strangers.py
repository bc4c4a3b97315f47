"""Refuses a fix where a statement that upstream never had is tied to it, or a definition that it needs is missing."""

from __future__ import annotations

import ast
import re
from collections import Counter
from typing import Sequence

from diffmend.matching.fingerprint import SHAPE, USE, fingerprint
from diffmend.matching.flow import Tie
from diffmend.matching.hunks import Site
from diffmend.matching.logs import only_logs
from diffmend.matching.misses import spelling
from diffmend.matching.values import effect_at
from diffmend.syntax.nodes import FUNCTIONS, blocks
from diffmend.syntax.scopes import Scope, top_level
from diffmend.syntax.source import Source

MARK = "# diffmend: ok"


def digests_of(ties: dict[ast.stmt, Tie]) -> list[tuple[str, ast.stmt, Tie]]:
    """Of the statements that are tied to a fix, in the order of the file. Those that only log do not count."""
    found = []
    for node, tie in sorted(ties.items(), key=lambda pair: (pair[0].lineno, pair[0].col_offset)):
        if tie.depth != USE or not only_logs(tie.scope, node, set(tie.names)):
            code = tie.parts or [node]
            found.append((fingerprint(code, tie.depth, tie.names, _variables(tie.scope), tie.blank), node, tie))
    return found


def refuse_strangers(source: Source, ties: dict[ast.stmt, Tie], known: Sequence[str]) -> None:
    """A statement that upstream has once is known once."""
    left = Counter(known)
    renamed = []
    for digest, node, tie in digests_of(ties):
        if left[digest]:
            left[digest] -= 1
        elif not is_vouched_for(source, node):
            renamed.append((digest[:SHAPE], node, tie))
    shapes = Counter(digest[:SHAPE] for digest in left.elements())
    for shape, node, tie in renamed:
        shapes[shape] -= 1
        may_repeat = isinstance(node, (ast.Assert, ast.Return)) and any(each.startswith(shape) for each in known)
        is_itself_the_risk = "assert" in tie.names
        if shapes[shape] < 0 and (is_itself_the_risk or not may_repeat):
            raise source.conflict(
                node.lineno,
                f"`{spelling(source, node)}` is not upstream's, and {tie.reason}; "
                f"if it stays right with the fix, end the line with `{MARK}`",
            )


def is_vouched_for(source: Source, node: ast.stmt) -> bool:
    inner = next(blocks(node), None)
    last = max(node.lineno, inner[0].lineno - 1) if inner else node.end_lineno or node.lineno
    return bool(re.search(r"(?i)#\s*diffmend\s*:\s*ok\b", source.lines(node.lineno, last)))


def defines(source: Source, word: str) -> bool:
    """Whether the file has this `[key]`, or sets this `.attribute` or has it as a flag. Comments do not count."""
    pattern = re.escape(word.strip(".[]")).replace("_", "[-_]")
    for found in re.finditer(rf"{pattern}\b", source.text):
        line = source.line_at(found.start())
        left, right = (
            source.text[source.starts[line - 1] : found.start()],
            source.text[found.end() : source.starts[line]],
        )
        if "#" not in left and right[:1] in ("'", '"') and left.endswith(right[0] + "--" * (word[0] == ".")):
            return True
        if word[0] == "." and left.endswith(".") and "=" in right:
            nodes = [each.node for each in top_level(source).innermost(line).places if each.node.lineno <= line]
            if nodes and any(value[-1] == word for value in effect_at(source, nodes[-1]).sets):
                return True
    return False


def refuse_missing_words(source: Source, sites: list[Site], words: set[str], known: Sequence[str]) -> None:
    """`words` are those that the new code reads. Upstream defines some of them in this file."""
    for word in sorted(word for word in words.intersection(known) if not defines(source, word)):
        kind, name = "flag or attribute" if word[0] == "." else "key", word.strip(".[]")
        readers = [site for site in sites if any(name in line.text for line in site.shape.lines)]
        raise source.conflict(
            (readers or sites)[0].line, f"the fix reads upstream's {kind} `{name}`, which this file does not define"
        )


def _variables(scope: Scope | None) -> set[str]:
    found: set[str] = set()
    while scope:
        if isinstance(scope.node, FUNCTIONS):
            found |= scope.bound - {getattr(inner.node, "name", "") for inner in scope.inner}
        scope = scope.parent
    return found
