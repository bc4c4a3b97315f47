"""Says whether the fixes did harm: a difference must be the cure of a fault, or what an applied patch says it changes.

`diffmend_plugins.audit.differences` finds the differences, and knows no patch.
"""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple, Sequence

from diffmend.patchfile import CODE, Patch

SAME, EXPLAINED, HARM, NOT_MEASURED = "same", "explained", "harm", "not-measured"


class Fixes(NamedTuple):
    """Those that make the second run's script of the first's."""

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
        return HARM if self.harm else NOT_MEASURED if self.gaps else EXPLAINED if self.explained else SAME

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
    harm, explained = list(found["broken"]), [f"cured: {text}" for text in found["cured"]]
    for difference in found["differences"]:
        names = _saying(difference["aspect"], fixes, found["flags"])
        if difference["cure"]:
            explained.append(f"{difference['text']}, which comes with that")
        elif names:
            explained.append(f"{difference['text']}, as {' and '.join(names)} {'say' if names[1:] else 'says'}")
        else:
            harm.append(difference["text"])
    return Comparison(harm, [*fixes.gaps, *found["gaps"]], explained)


def _saying(aspect: str, fixes: Fixes, flags: Mapping[str, object]) -> list[str]:
    values = {**flags, CODE: fixes.code, "script": fixes.origin.rpartition("/")[2]}
    return [patch.name for patch in fixes.patches if patch.may_change(aspect, fixes.origin, values)]
