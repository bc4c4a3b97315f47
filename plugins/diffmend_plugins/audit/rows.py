"""What was seen of one row of a batch, and what a run's rows say about the script."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

from diffmend_plugins.tracer.data import TracerData

OK, CRASH, FAULT, NOT_MEASURED = "ok", "crash", "fault", "not-measured"


class Row(NamedTuple):
    """None stands for what could not be read."""

    image: str | None
    caption: str | None
    source_grey: float | None
    weight: float | None
    right_weight: float
    reaches_encoder: bool  # whether its gradient flows into a text encoder


Run = Sequence[Sequence[Sequence[Row]]]  # for each rank, for each step


def cell(state: str, text: str, **figures: Any) -> dict[str, Any]:
    counts = {"rows": 0, "mispaired": 0, "misweighted": 0, "wrong_sources": 0, "doubled": 0, "unused": [], "pairs": []}
    fields = {"state": state, "text": text, **counts, **figures}
    return {**fields, "mark": _mark(fields)}


def _mark(fields: dict[str, Any]) -> str:
    """A word for a narrow table, which tells of the worst fault."""
    if fields["state"] != FAULT:
        return {OK: "ok", CRASH: "crash", NOT_MEASURED: "?"}[fields["state"]]
    if fields["mispaired"]:
        return f"{fields['mispaired']}/{fields['rows']}"
    words = {"wrong_sources": "source", "misweighted": "weight", "unused": "unused", "doubled": "twice"}
    return next((word for kind, word in words.items() if fields[kind]), "frozen")


def unused(data: TracerData, run: Run) -> list[str]:
    used = {row.image for steps in run for step in steps for row in step}
    return [name for name in data.expected if name not in used]


def judge(data: TracerData, run: Run, never_used: list[str], trains_encoder: bool) -> dict[str, Any]:
    rows = [row for steps in run for step in steps for row in step]
    known = [(row, row.image) for row in rows if row.image]
    counts = {
        "mispaired": sum(row.caption not in (None, data.expected[image]) for row, image in known),
        "misweighted": sum(_is_misweighted(row) for row, _ in known),
        "wrong_sources": sum(_has_wrong_source(data, row, image) for row, image in known),
        "doubled": _doubled(data, run),
    }
    wording = {
        "mispaired": "mispaired",
        "misweighted": "misweighted",
        "wrong_sources": "with a wrong source image",
        "doubled": "also trained by the other rank",
    }
    faults = [f"{count} of {len(rows)} rows {wording[kind]}" for kind, count in counts.items() if count]
    never_used = never_used if rows and len(known) == len(rows) else []
    if never_used:
        faults.append(f"{len(never_used)} of {len(data.expected)} images never used: {', '.join(never_used)}")
    if trains_encoder and not all(row.reaches_encoder for row in rows):
        faults.append("the text encoder gets no gradient")
    gap = _gap(data, rows)
    state = FAULT if faults else NOT_MEASURED if gap else OK
    text = "; ".join([*faults, *[f"not measured: {gap}"] * bool(gap)]) or OK
    return cell(state, text, rows=len(rows), **counts, unused=never_used, pairs=_pairs(data, rows))


def _gap(data: TracerData, rows: list[Row]) -> str:
    if not rows:
        return "no training step went through the model's denoiser"
    reasons = {
        "the image could not be read": sum(row.image is None for row in rows),
        "the caption could not be read": sum(row.caption is None for row in rows),
        "the source image could not be read": sum(bool(data.sources) and row.source_grey is None for row in rows),
        "the loss is no weighted squared error": sum(row.weight is None for row in rows),
    }
    return next((f"{reason} in {count} of {len(rows)} rows" for reason, count in reasons.items() if count), "")


def _is_misweighted(row: Row) -> bool:
    return row.weight is not None and not math.isclose(row.weight, row.right_weight, rel_tol=0.01)


def _has_wrong_source(data: TracerData, row: Row, image: str) -> bool:
    return row.source_grey is not None and abs(row.source_grey - data.source_grey(image)) > 2


def _doubled(data: TracerData, run: Run) -> int:
    """Rows whose image the first rank had in the same epoch. Ranks may rightly repeat images that do not divide evenly."""
    share, rest = divmod(data.instance_images, len(run))
    if rest or data.class_images or any(share % len(step) for steps in run for step in steps if step):
        return 0
    first, *others = ([row.image for step in steps for row in step] for steps in run)
    return sum(
        image is not None and image in first[number - number % share :][:share]
        for images in others
        for number, image in enumerate(images)
    )


def _pairs(data: TracerData, rows: list[Row]) -> list[dict[str, Any]]:
    """For each image, how often it met each caption."""
    pairs = []
    for name, right in data.expected.items():
        met = [row.caption for row in rows if row.image == name and row.caption is not None]
        counts = {caption: met.count(caption) for caption in met}
        pairs.append({"image": name, "grey": data.grey(name), "caption": right, "trained_with": counts})
    return pairs
