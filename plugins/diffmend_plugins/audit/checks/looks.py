"""Checks that the model gets each picture as it looks on a screen, whatever its format."""

from __future__ import annotations

from typing import Iterator

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict
from diffmend_plugins.tracer.data import VALIDATION_GREY, is_class


def _pictures(seen: ObservedJob) -> Iterator[tuple[str, int]]:
    """Yield what each picture is called in a report, and its grey."""
    data = seen.data
    for name in data.expected:
        yield f"{data.format_of(name)} {'class image' if is_class(name) else 'image'}", data.grey(name)
        if data.sources and not is_class(name):
            yield f"{data.format_of(name)} source image", data.source_grey(name)
    if data.sources and any(switch.startswith("--validation_prompt") for switch in seen.run.switches):
        yield "16-bit validation image", VALIDATION_GREY


def judge(seen: ObservedJob) -> Verdict:
    if not seen.data.formats:
        return Verdict(0)
    wrong = []
    for picture, grey in _pictures(seen):
        if not any(look.top > 252 and abs(look.bottom - grey) < 3 for look in seen.ranks[0].looks):
            wrong.append(picture)
    return Verdict(len(wrong), f"the model does not get these as they look: {', '.join(wrong)}" if wrong else "")


CHECK = Check(62, "wrong_looks", "look", judge, judges=[JOB], explains=("pixels", "weights"))
