"""Lists the differences between a run before our fixes and the same run after them.

It needs no torch, and knows no script and no patch. Whether a patch declares a difference is settled by the engine, in
`diffmend.audit.comparing`.
"""

from __future__ import annotations

from collections import Counter
from itertools import zip_longest
from typing import Any, Callable, Collection, Mapping, NamedTuple, Sequence

from diffmend_plugins.tracer.summary import Summary

# What is compared, by the words that a patch's `Changes:` uses.
ASPECTS = {
    "steps": "the number of steps",
    "trained": "the trained tensors",
    "rates": "the learning rates",
    "dtypes": "the models' dtypes",
    "rows": "the rows",
    "captions": "the captions",
    "pixels": "the range of the pixels",
    "pictures": "the validation pictures",
    "saved": "the names of what is saved",
    "weights": "the weights",
}
# Where the first differs, the others cannot be the same.
_FOLLOWING = {"steps": ("rates", "pictures"), "rows": ("pixels",)}
_BESIDE_THE_WEIGHTS = {"pictures", "saved"}  # a change in any other aspect changes the weights too
_SHOWN = 2


class Fault(NamedTuple):
    text: str
    explains: Collection[str]  # the aspects that its cure may change


class Fed(NamedTuple):
    """What a run trains on."""

    rows: Sequence[str]  # each as often as it is trained on
    captions: Collection[str]  # in words, those that are not the row's own


class Outcome(NamedTuple):
    """What there is to compare of a run that ended."""

    ranks: Sequence[Summary]
    saved: Mapping[str, str]  # a digest of each tensor in the output
    fed: Callable[[], Fed | str]  # may take another run; a text says why the rows cannot be read
    faults: Mapping[str, Fault] = {}  # by their kind
    gaps: Sequence[str] = ()  # why a kind of fault could not be looked for
    pictures: Sequence[int] = ()  # after which steps it validated


class Stop(NamedTuple):
    """A run that did not end, or made no step that could be seen."""

    text: str
    is_crash: bool
    is_refusal: bool = False  # of a kind that its scenario allows


def compare(before: Outcome | Stop, after: Outcome | Stop) -> dict[str, Any]:
    """`broken` has the harm that nothing excuses, and `gaps` what was not measured. A difference may have its `cure`."""
    found: dict[str, Any] = {"broken": [], "gaps": [], "differences": [], "cured": [], "flags": {}}
    if isinstance(before, Stop):
        if before.is_crash and isinstance(after, Stop) and after.is_refusal:
            return {**found, "cured": [before.text]}
        if isinstance(after, Stop) or not before.is_crash:
            gap = f"the run before the fixes did not end ({before.text})"
            if isinstance(after, Stop) and after.text != before.text:
                gap += f", nor did that after them ({after.text})"
            return {**found, "gaps": [gap]}
        broken = [f"a new fault: {fault.text}" for fault in after.faults.values()]
        return {**found, "broken": broken, "gaps": list(after.gaps), "cured": [before.text]}
    if isinstance(after, Stop):
        return {**found, "broken": [f"the run no longer ends ({after.text})"]}

    cured = [fault for kind, fault in before.faults.items() if kind not in after.faults]
    found["cured"] = [fault.text for fault in cured]
    found["broken"] = [f"a new fault: {each.text}" for kind, each in after.faults.items() if kind not in before.faults]
    found["flags"] = before.ranks[0].flags
    old, new = _aspects(before), _aspects(after)
    # Gradients that agree to the bit come from the same rows, so those need not be read.
    parting = _first_difference(before, after)
    if parting:
        found["gaps"] = list(dict.fromkeys([*before.gaps, *after.gaps]))
        for aspects, fed in ((old, before.fed()), (new, after.fed())):
            if isinstance(fed, Fed):
                aspects.update(rows=list(fed.rows), captions=sorted(set(fed.captions)))
            elif fed not in found["gaps"]:
                found["gaps"].append(fed)

    texts = _differing(old, new)
    if parting and _BESIDE_THE_WEIGHTS.issuperset(texts):
        texts["weights"] = f"a change in the weights ({parting})"
    for aspect, text in texts.items():
        cure = next((fault.text for fault in cured if aspect in fault.explains), "")
        found["differences"].append({"aspect": aspect, "text": text, "cure": cure})
    return found


def _aspects(outcome: Outcome) -> dict[str, list[str]]:
    """Return each aspect as a list of statements, whose order does not count."""
    first, pixels = outcome.ranks[0], []
    for model in first.pixels:
        ranges = [rank.pixels[model] for rank in outcome.ranks if model in rank.pixels]
        pixels.append(f"{model} gets {min(ranges)[0]:.1f} to {max(high for _, high in ranges):.1f}")
    rates = []
    for number, step in enumerate(first.rates, 1):
        rates.append(", ".join(f"{rate:.6g}" for rate in step) + f" at step {number}")
    return {
        "steps": sorted({str(len(rank.rates)) for rank in outcome.ranks}),
        "trained": first.trained,
        "rates": rates,
        "dtypes": sorted(first.dtypes),
        "pixels": pixels,
        "pictures": [f"one after step {step}" for step in outcome.pictures],
        "saved": sorted(outcome.saved),
    }


def _differing(old: Mapping[str, list[str]], new: Mapping[str, list[str]]) -> dict[str, str]:
    texts: dict[str, str] = {}
    settled: set[str] = set()
    for aspect, name in ASPECTS.items():
        if aspect in settled or aspect not in old or aspect not in new:
            continue
        gone, come = Counter(old[aspect]) - Counter(new[aspect]), Counter(new[aspect]) - Counter(old[aspect])
        if gone or come:
            parts = []
            if gone:
                parts.append(f"only before, {_listed(gone, len(old[aspect]))}")
            if come:
                parts.append(f"only after, {_listed(come, len(new[aspect]))}")
            texts[aspect] = f"a change in {name} ({'; '.join(parts)})"
            settled.update(_FOLLOWING.get(aspect, ()))
    return texts


def _listed(statements: Counter[str], total: int) -> str:
    count = sum(statements.values())
    shown = " and ".join(list(statements)[:_SHOWN])
    return shown if count == len(statements) <= _SHOWN else f"{count} of {total}, such as {shown}"


def _first_difference(before: Outcome, after: Outcome) -> str:
    """Return where the gradients or the weights first differ, if they do."""
    steps = []
    for old, new in zip(before.ranks, after.ranks):
        pairs = enumerate(zip_longest(old.digests, new.digests), 1)
        steps += [number for number, (one, other) in pairs if one != other]
    if steps:
        return f"from step {min(steps)} on"
    return next((f"in {name}" for name, old in before.saved.items() if after.saved.get(name, old) != old), "")
