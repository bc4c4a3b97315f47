"""The worker of `diffmend audit`."""

from __future__ import annotations

import sys
import tempfile
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from diffmend_plugins.harness.worker import Refusal, Tell, serve

_NEEDS = ("torch", "torchvision", "transformers", "accelerate", "PIL")


def work(order: dict[str, Any], tell: Tell) -> None:
    missing = ", ".join(name for name in _NEEDS if find_spec(name) is None)
    if missing:
        raise Refusal(f"{sys.executable} lacks {missing}; name your training environment's Python with --python")
    from diffmend_plugins.audit import own_run
    from diffmend_plugins.audit.auditor import LIMIT, Auditor, Unfit
    from diffmend_plugins.audit.cells import NOT_MEASURED, unjudged
    from diffmend_plugins.audit.discovery import scenarios_of

    origins = order["origins"]
    known = {name: each.about for origin in origins for name, each in scenarios_of(origin).items()}
    for name in set(order["scenarios"]).difference(known):
        raise Refusal(f"there is no scenario '{name}'; there are {', '.join(known)}")
    chosen = {name: about for name, about in known.items() if name in (order["scenarios"] or known)}
    tell(scenarios={own_run.NAME: own_run.ABOUT} if order["command"] else chosen)
    with tempfile.TemporaryDirectory(prefix="diffmend-audit-") as scratch:
        folders = [Path(folder) for folder in order["path"]]
        auditor = Auditor(origins, folders, Path(scratch).resolve(), order["limit"] or LIMIT, order["on_device"])
        with closing(auditor):
            for number, (script, origin, wanted) in enumerate(zip(order["scripts"], origins, order["wanted"])):
                own = [
                    each
                    for name, each in scenarios_of(origin).items()
                    if order["command"] or name in (wanted or chosen)
                ]
                try:
                    subject = auditor.subject(Path(script), origin) if own else None
                    if subject and order["command"]:
                        run = auditor.own_run(subject, origin, order["command"])
                        tell(script=number, swapped=run.swapped())
                        own = [run]
                    part, parts = order["part"]
                    fitting = [each for each in own if subject and each.fits(subject.options)]
                    for name, cell in auditor.cells(subject, fitting[part::parts]) if subject else ():
                        tell(script=number, scenario=name, cell=cell)
                except Unfit as reason:
                    name = own_run.NAME if order["command"] else own[0].name
                    tell(script=number, scenario=name, cell=unjudged(NOT_MEASURED, f"not measured: {reason}"))
                tell(script=number, finished=True)
            tell(versions=auditor.versions)


if __name__ == "__main__":
    serve(work)
