"""The worker that the engine's `audit` command starts. It reads one order, and reports each cell as it is judged."""

from __future__ import annotations

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from diffmend_plugins.audit.refusals import check_environment, chosen_among
from diffmend_plugins.harness.worker import Tell, serve

_NEEDS = ("torch", "torchvision", "transformers", "accelerate", "PIL")


def work(order: dict[str, Any], tell: Tell) -> None:
    check_environment(order, _NEEDS)
    from diffmend_plugins.audit import own_run
    from diffmend_plugins.audit.auditor import LIMIT, Auditor
    from diffmend_plugins.audit.discovery import scenarios_of
    from diffmend_plugins.audit.ordering import audit_script

    origins = [script["origin"] for script in order["scripts"]]
    known = {}
    for origin in order["all_origins"]:  # a scenario may be one of another worker's scripts alone
        known.update({name: each.about for name, each in scenarios_of(origin).items()})
    chosen = chosen_among(known, order)
    tell(scenarios={own_run.NAME: own_run.ABOUT} if order["command"] else chosen)
    with tempfile.TemporaryDirectory(prefix="diffmend-audit-") as scratch:
        folders = [Path(folder) for folder in order["path"]]
        auditor = Auditor(origins, folders, Path(scratch).resolve(), order["limit"] or LIMIT, order["on_device"])
        with closing(auditor):
            for number, script in enumerate(order["scripts"]):
                scenarios = list(scenarios_of(script["origin"]).values())
                if not order["command"]:
                    scenarios = [each for each in scenarios if each.name in (script["wanted"] or chosen)]
                if scenarios:
                    file, own_tell = Path(script["file"]), partial(tell, script=number)
                    audit_script(auditor, file, script["origin"], scenarios, script["sides"], order, own_tell)
                tell(script=number, finished=True)
            tell(versions=auditor.versions)


if __name__ == "__main__":
    serve(work)
