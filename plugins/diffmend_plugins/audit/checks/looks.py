"""Checks that the model gets each picture as it looks on a screen, whatever its format."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict
from diffmend_plugins.tracer.data import is_class


def judge(seen: ObservedJob) -> Verdict:
    data, wrong = seen.data, []
    if not data.formats:
        return Verdict(0)
    for name in data.expected:
        greys = {"class image" if is_class(name) else "image": data.grey(name)}
        if data.sources and not is_class(name):
            greys["source image"] = data.source_grey(name)
        for role, grey in greys.items():
            if not any(look.top > 252 and abs(look.bottom - grey) < 3 for look in seen.ranks[0].looks):
                wrong.append(f"{data.format_of(name)} {role}")
    return Verdict(len(wrong), f"the model does not get these as they look: {', '.join(wrong)}" if wrong else "")


CHECK = Check(62, "wrong_looks", "look", judge, judges=[JOB], explains=("pixels", "weights"))
