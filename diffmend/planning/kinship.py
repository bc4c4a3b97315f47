"""Recognises a copy that has lost its script's keywords, by the statements that it shares with a release of the script.

Kinship is the number of statements that both have, over the number that either has. Sibling scripts share most of theirs,
so the best script must also be clearly ahead of the next.
"""

from __future__ import annotations

from diffmend.matching import ALONE, marked_statements
from diffmend.patchfile import Target
from diffmend.syntax.source import Source

# A copy with half of a script's lines reaches about this. docs/maintainers/measurements.md has the public copies' figures.
_LEAST_KINSHIP = 0.36
_LEAST_LEAD = 0.03


def next_of_kin(source: Source, target: Target) -> list[str]:
    """Return the upstream path of the script that the file has grown from, or nothing."""
    with source.bounded():
        own = {statement.marks[ALONE] for statement in marked_statements(source.tree)}
    kinships = [(0.0, ""), (0.0, "")]
    for path in target.paths:
        for release in target.history.statements_of(path):
            kinships.append((len(own & release) / len(own | release), path))
    best, path = max(kinships)
    second = max(kinship for kinship, other in kinships if other != path or not other)
    return [path] if best >= _LEAST_KINSHIP and best - second >= _LEAST_LEAD else []
