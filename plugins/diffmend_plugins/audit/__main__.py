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
    from diffmend_plugins.audit.auditor import LIMIT, Auditor, Unfit
    from diffmend_plugins.audit.cells import NOT_MEASURED, unjudged
    from diffmend_plugins.audit.discovery import scenarios_of

    origins = order["origins"]
    known = {name: each.about for origin in origins for name, each in scenarios_of(origin).items()}
    for name in set(order["scenarios"]).difference(known):
        raise Refusal(f"there is no scenario '{name}'; there are {', '.join(known)}")
    chosen = {name: about for name, about in known.items() if name in (order["scenarios"] or known)}
    tell(scenarios=chosen)
    with tempfile.TemporaryDirectory(prefix="diffmend-audit-") as scratch:
        folders = [Path(folder) for folder in order["path"]]
        auditor = Auditor(origins, folders, Path(scratch).resolve(), order["limit"] or LIMIT, order["on_device"])
        with closing(auditor):
            for number, (script, origin, wanted) in enumerate(zip(order["scripts"], origins, order["wanted"])):
                own = [each for name, each in scenarios_of(origin).items() if name in (wanted or chosen)]
                try:
                    for name, cell in auditor.cells(auditor.subject(Path(script), origin), own) if own else ():
                        tell(script=number, scenario=name, cell=cell)
                except Unfit as reason:
                    tell(script=number, scenario=own[0].name, cell=unjudged(NOT_MEASURED, f"not measured: {reason}"))
                tell(script=number, finished=True)


if __name__ == "__main__":
    serve(work)
