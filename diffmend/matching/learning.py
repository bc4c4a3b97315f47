"""Works out the rows of a target's known.txt from the versions that upstream's files have had."""

from __future__ import annotations

import ast
from collections import Counter
from contextlib import suppress
from typing import Dict, Iterable, List, Tuple

from diffmend.errors import Conflict
from diffmend.matching.names import words_read
from diffmend.matching.state import Fit, locate, steps_at
from diffmend.matching.strangers import defines, digests_of
from diffmend.patchfile import STOCK_FILES, STOCK_FUNCTIONS, Target, text_digest
from diffmend.syntax.edits import Edit
from diffmend.syntax.scopes import Scope, forget, top_level
from diffmend.syntax.source import Source

Rows = Dict[Tuple[str, str], List[str]]  # by upstream path and patch


def learn(target: Target, path: str, versions: Iterable[str]) -> Rows:
    """A patch knows the statements that are tied to it in any version that it fits, as often as one version has them."""
    parts = {name: patch.files[path] for name, patch in target.patches.items() if path in patch.files}
    rows: dict[str, Counter[str]] = {name: Counter() for name in (STOCK_FILES, STOCK_FUNCTIONS, *parts)}
    for text in versions:
        source = Source(path, text)
        rows[STOCK_FILES][text_digest(STOCK_FILES, text)] = 1
        for name, part in parts.items():
            with suppress(Conflict):
                sites = locate(part, source)
                if isinstance(sites, Fit):
                    continue
                rows[name] |= Counter(digest for digest, _, _ in digests_of(steps_at(sites, part)))
                rows[name] |= Counter(word for word in words_read(sites, part) if defines(source, word))
                functions = touched_functions(source, [edit for site in sites for edit in site.edits])
                rows[STOCK_FUNCTIONS] |= Counter({text_digest(STOCK_FUNCTIONS, scope.text) for scope in functions})
        forget(source)
    return {(path, name): list(row.elements()) for name, row in rows.items()}


def touched_functions(source: Source, edits: Iterable[Edit]) -> list[Scope]:
    """The outermost ones."""
    found = {}
    for edit in (edit for edit in edits if not edit.key):
        scope = top_level(source)
        line = source.line_at(edit.start - (edit.rank < 0))  # such lines go below their statement
        while isinstance(scope.node, (ast.Module, ast.ClassDef)):
            inner = [each for each in scope.inner if each.line <= line <= each.last_line]
            if not inner:
                break
            scope = inner[0]
        else:
            found[scope.line] = scope
    return [found[line] for line in sorted(found)]
