"""Keeps the imports and helpers of different pull requests apart, so that merging one leaves the others mergeable.

`apply` puts every helper above a file's first definition. Git takes two insertions at one place for a conflict, so here
each problem's helpers get a place of their own, further down. What several problems share gets one place in all of them.
"""

from __future__ import annotations

import ast
import re
from typing import Dict, Sequence, Tuple

from diffmend.matching import start_of
from diffmend.pullrequest.requests import Request
from diffmend.syntax.edits import Edit, in_order
from diffmend.syntax.nodes import DEFINITIONS
from diffmend.syntax.source import Source

Places = Dict[Tuple[str, str], int]  # by a file's name and an edit's key


def places_for(requests: Sequence[Request]) -> Places:
    names: set[str] = set()
    for request in requests:
        names.update(request.plan.record)
    places = {}
    for name in names:
        for key, offset in _places_in(name, [each for each in requests if name in each.plan.record]).items():
            places[name, key] = offset
    return places


def placed(name: str, edits: Sequence[Edit], places: Places) -> list[Edit]:
    moved = []
    for edit in edits:
        offset = places.get((name, edit.key))
        if offset is not None and edit.key.startswith("import"):  # which is then out of order
            edit = edit._replace(text=re.sub(r"\r?\n$", r"  # isort: skip\g<0>", edit.text))
        moved.append(edit if offset is None else edit._replace(start=offset, end=offset))
    return _with_joined_imports(in_order(moved))


def _with_joined_imports(edits: Sequence[Edit]) -> list[Edit]:
    """Two names from a request's new module go on one line."""
    joined: list[Edit] = []
    for edit in edits:
        start, _, names = edit.text.partition(" import ")
        last = joined[-1] if joined else None
        is_plain = edit.key.startswith("import~from") and "#" not in edit.text
        if last and is_plain and last.start == edit.start and re.fullmatch(rf"{start} import [\w, ]+\s+", last.text):
            joined[-1] = last._replace(text=f"{last.text.rstrip()}, {names}")
        else:
            joined.append(edit)
    return joined


def _places_in(name: str, requests: Sequence[Request]) -> dict[str, int]:
    """Return the new offsets of the edits that must move in this file, by their keys."""
    file = requests[0].plan.files.get(name)
    if not file or not file.base:
        return {}
    source = file.base
    taken, places = set(), {}
    for group in _groups(name, requests):
        offset = group[0].start
        if offset in taken:
            others = _import_places(source) if group[0].key.startswith("import") else _helper_places(source, offset)
            offset = next((other for other in others if other not in taken), offset)
            places.update({edit.key: offset for edit in group})
        taken.add(offset)
    return places


def _groups(name: str, requests: Sequence[Request]) -> list[list[Edit]]:
    """Return the new lines that the same problems want at the same place. What most of them share comes first."""
    edits: dict[str, Edit] = {}
    problems: dict[str, set[str]] = {}
    for request in requests:
        patches = request.plan.target.patches
        for edit in request.plan.record[name][0].edits:
            if edit.key and edit.text.endswith("\n"):  # and not a name that joins an import
                edits[edit.key] = edit
                problems.setdefault(edit.key, set()).update(patches[owner].problem for owner in edit.owners)
    groups: dict[tuple[int, int, str], list[Edit]] = {}
    for key, edit in edits.items():
        groups.setdefault((-len(problems[key]), edit.start, " ".join(sorted(problems[key]))), []).append(edit)
    return [groups[key] for key in sorted(groups)]


def _import_places(source: Source) -> list[int]:
    places = []
    for node in source.tree.body:
        if isinstance(node, DEFINITIONS):
            break
        if isinstance(node, (ast.Import, ast.ImportFrom)) and getattr(node, "module", "") != "__future__":
            places.append(start_of(source, node))
    return places


def _helper_places(source: Source, offset: int) -> list[int]:
    """They end at the first statement that is no definition, since that may already call the helper."""
    places = []
    for node in source.tree.body:
        if source.span(node)[0] >= offset:
            if not isinstance(node, DEFINITIONS):
                break
            places.append(start_of(source, node))
    return places
