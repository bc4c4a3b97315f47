"""Works out the rows of a target's known.txt from all the versions that one of upstream's files has had.

`diffmend/patchfile/known.py` says what the rows mean.
"""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import Dict, Iterable, List, Mapping, Sequence, Tuple

from diffmend.errors import Conflict
from diffmend.matching import Fit
from diffmend.matching.flag_types import flags_among
from diffmend.matching.names import words_read
from diffmend.matching.state import dependencies_at, locate
from diffmend.matching.user_code import defines, digests_of
from diffmend.patchfile import STOCK_FILES, STOCK_FUNCTIONS, FilePatch, Target
from diffmend.patchfile.known import FORMAT, text_digest
from diffmend.planning import Plan
from diffmend.planning.edited import touched_functions
from diffmend.syntax.edits import splice, without_owners
from diffmend.syntax.scopes import forget
from diffmend.syntax.source import Source

Rows = Dict[Tuple[str, str], List[str]]  # by upstream path and patch


def learn(target: Target, path: str, versions: Iterable[str]) -> Rows:
    """A patch knows each statement that it depends on in any version that it fits, as often as one version has it."""
    parts = {name: patch.files[path] for name, patch in target.patches.items() if path in patch.files}
    rows: dict[str, Counter[str]] = {name: Counter() for name in (STOCK_FILES, STOCK_FUNCTIONS, *parts)}
    for text in versions:
        source = Source(path, text)
        rows[STOCK_FILES][text_digest(STOCK_FILES, text)] = 1
        for name, part in parts.items():
            with suppress(Conflict):  # the patch does not fit this version
                _learn_version(source, part, rows[name], rows[STOCK_FUNCTIONS])
        forget(source)
    # In a clone without a record, the plugin functions of the other fixes stand in the file too. They are not the user's.
    needs = []
    for part in parts.values():
        needs += part.needs
    plugins = Source(path, "\n".join(need.code for need in dict.fromkeys(needs)))
    for name, part in parts.items():
        rows[name].update(digests_of(dependencies_at(plugins, [], part)).values())
    return {(path, name): list(row.elements()) for name, row in rows.items()}


def learn_among_fixes(rows: Rows, plan: Plan) -> None:
    """Add what each patch depends on once all the others are in, as they are in a clone that has lost its record.

    The plan is that of one stock file. The proofs run these fixes together, so their lines are as safe as upstream's.
    """
    file = plan.single_file
    if not (file and plan.record):
        return
    (entry,) = plan.record[file.name]
    for unit in plan.going_in:
        name, path = unit.patch.name, file.upstream_path
        part, source = (
            unit.patch.files[path],
            Source(path, splice(entry.before or "", without_owners(entry.edits, [name]))),
        )
        with suppress(Conflict):
            sites = locate(part, source)
            if not isinstance(sites, Fit):
                found = Counter(digests_of(dependencies_at(source, sites, part)).values())
                rows[path, name] = list((Counter(rows[path, name]) | found).elements())
        forget(source)


def _learn_version(source: Source, part: FilePatch, row: Counter[str], functions: Counter[str]) -> None:
    sites = locate(part, source)
    if isinstance(sites, Fit):
        return
    words = words_read(sites, part)
    row |= Counter(digests_of(dependencies_at(source, sites, part)).values())
    row |= Counter(word for word in words if defines(source, word))
    row |= Counter({flag.signature for flag in flags_among(source, words)})
    for site in sites:
        for function in touched_functions(source, site.edits):
            functions[text_digest(STOCK_FUNCTIONS, function.text)] = 1


def dump_known(rows: Mapping[tuple[str, str], Sequence[str]]) -> str:
    head = f"# Digests of upstream's files, functions and statements. Written by tools/known.py.\nFormat: {FORMAT}\n"
    return head + "".join(" ".join([*key, *sorted(rows[key])]) + "\n" for key in sorted(rows))
