"""Judges `audit --compare`: did the fixes do harm?

The auditor lists the differences between the run without the fixes and the run with them, and knows no patch. A
difference is in order if it comes with the cure of a fault, or if an applied patch declares it under `Changes:`.
"""

from __future__ import annotations

import posixpath
from typing import Any, Mapping, NamedTuple, Sequence

from diffmend.patchfile import Patch, Run

SAME, EXPLAINED, HARM, NOT_MEASURED = "same", "explained", "harm", "not-measured"


class Fixes(NamedTuple):
    """The patches by which the two runs differ."""

    patches: Sequence[Patch]
    origin: str  # the upstream path of the script that is run
    code: str  # the script without them, as `Source.code` gives it
    gaps: Sequence[str] = ()  # why the two runs cannot tell what the fixes do


class Comparison(NamedTuple):
    harm: Sequence[str] = ()
    gaps: Sequence[str] = ()
    explained: Sequence[str] = ()  # each difference that is in order, with its reason

    @property
    def state(self) -> str:
        if self.harm:
            return HARM
        if self.gaps:
            return NOT_MEASURED
        return EXPLAINED if self.explained else SAME

    @property
    def holds(self) -> bool:
        return self.state in (SAME, EXPLAINED)

    @property
    def text(self) -> str:
        if self.harm:
            return "harm: " + "; ".join(self.harm)
        if self.gaps:
            return "not measured: " + "; ".join(self.gaps)
        return "no harm: " + "; ".join(self.explained or ["the same steps and weights, to the bit"])


def settle(found: Mapping[str, Any], fixes: Fixes) -> Comparison:
    """`found` is what the auditor reports of the two runs."""
    harm = list(found["broken"])
    explained = [f"cured: {text}" for text in found["cured"]]
    for difference in found["differences"]:
        names = _patches_declaring(difference["aspect"], fixes, found["flags"])
        if difference["cure"]:
            explained.append(f"{difference['text']}, which comes with that")
        elif names:
            verb = "say" if len(names) > 1 else "says"
            explained.append(f"{difference['text']}, as {' and '.join(names)} {verb}")
        else:
            harm.append(difference["text"])
    return Comparison(harm, [*fixes.gaps, *found["gaps"]], explained)


def _patches_declaring(aspect: str, fixes: Fixes, flags: Mapping[str, object]) -> list[str]:
    run = Run({**flags, "script": posixpath.basename(fixes.origin)}, fixes.code)
    return [patch.name for patch in fixes.patches if patch.may_change(aspect, fixes.origin, run)]
