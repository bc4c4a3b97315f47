"""Works out the rows of a target's known.txt from the versions that upstream's files have had."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Dict, Iterable, List, Mapping, Sequence, Tuple

from diffmend.errors import Conflict
from diffmend.matching import Fit
from diffmend.matching.flag_types import flags_among
from diffmend.matching.names import words_read
from diffmend.matching.state import locate, ties_at
from diffmend.matching.strangers import defines, digests_of
from diffmend.patchfile import STOCK_FILES, STOCK_FUNCTIONS, Target
from diffmend.patchfile.known import FORMAT, text_digest
from diffmend.planning.edited import touched_functions
from diffmend.syntax.scopes import forget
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
                rows[name] |= Counter(digest for digest, _, _ in digests_of(ties_at(source, sites, part)))
                words = words_read(sites, part)
                rows[name] |= Counter(word for word in words if defines(source, word))
                rows[name] |= Counter({flag.signature for flag in flags_among(source, words)})
                functions = touched_functions(source, [edit for site in sites for edit in site.edits])
                rows[STOCK_FUNCTIONS] |= Counter({text_digest(STOCK_FUNCTIONS, scope.text) for scope in functions})
        forget(source)
    # In a clone without a record, the plugin functions of the other fixes stand in the file too. They are not the user's.
    needs = dict.fromkeys(need for part in parts.values() for need in part.needs)
    plugins = Source(path, "\n".join(need.code for need in needs))
    for name, part in parts.items():
        rows[name] += Counter(digest for digest, _, _ in digests_of(ties_at(plugins, [], part)))
    return {(path, name): list(row.elements()) for name, row in rows.items()}


def dump_known(rows: Mapping[tuple[str, str], Sequence[str]]) -> str:
    head = f"# Digests of upstream's files, functions and statements. Written by tools/known.py.\nFormat: {FORMAT}\n"
    return head + "".join(" ".join([*key, *sorted(rows[key])]) + "\n" for key in sorted(rows))
