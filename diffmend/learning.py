"""Works out the rows of a target's known.txt from the versions that upstream's files have had."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Dict, Iterable, List, Tuple

from diffmend.catalog import Target
from diffmend.edited import touched_functions
from diffmend.errors import Conflict
from diffmend.fit import Fit, locate, steps_at
from diffmend.known import FILES, FUNCTIONS, text_digest
from diffmend.names import words_read
from diffmend.scopes import forget
from diffmend.source import Source
from diffmend.strangers import defines, digests_of

Rows = Dict[Tuple[str, str], List[str]]  # by upstream path and patch


def learn(target: Target, path: str, versions: Iterable[str]) -> Rows:
    """A patch knows the statements that are tied to it in any version that it fits, as often as one version has them."""
    parts = {name: patch.files[path] for name, patch in target.patches.items() if path in patch.files}
    rows: dict[str, Counter[str]] = {name: Counter() for name in (FILES, FUNCTIONS, *parts)}
    for text in versions:
        source = Source(path, text)
        rows[FILES][text_digest(text)] = 1
        for name, part in parts.items():
            with suppress(Conflict):
                sites = locate(part, source)
                if isinstance(sites, Fit):
                    continue
                rows[name] |= Counter(digest for digest, _, _ in digests_of(steps_at(sites, part)))
                rows[name] |= Counter(word for word in words_read(sites, part) if defines(source, word))
                functions = touched_functions(source, [edit for site in sites for edit in site.edits])
                rows[FUNCTIONS] |= Counter({text_digest(scope.text) for scope in functions})
        forget(source)
    return {(path, name): list(row.elements()) for name, row in rows.items()}
