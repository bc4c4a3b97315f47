"""The worker that the engine's `audit` command starts for Pyramid-Flow. It reports each cell as it is judged."""

from __future__ import annotations

import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from diffmend_plugins.audit.refusals import check_environment, chosen_among
from diffmend_plugins.harness.worker import Tell, serve

_NEEDS = ("torch", "torchvision", "diffusers", "transformers", "accelerate", "cv2", "PIL")


def work(order: dict[str, Any], tell: Tell) -> None:
    check_environment(order, _NEEDS)
    from diffmend_plugins.audit import own_run
    from diffmend_plugins.audit.auditor import LIMIT
    from diffmend_plugins.audit.pyramid_vae.auditor import Setting, start_server
    from diffmend_plugins.audit.pyramid_vae.jobs import JOBS
    from diffmend_plugins.audit.pyramid_vae.ordering import audit_script

    chosen = chosen_among({name: job.about for name, job in JOBS.items()}, order)
    tell(scenarios={own_run.NAME: own_run.ABOUT} if order["command"] else chosen)
    part, parts = order["part"]
    with tempfile.TemporaryDirectory(prefix="diffmend_audit_") as folder:
        scratch = Path(folder).resolve()
        with closing(start_server(scratch, order["on_device"])) as server:
            setting = Setting(server, scratch, order["limit"] or LIMIT, order["on_device"])
            for number, script in enumerate(order["scripts"]):
                jobs = [job for job in JOBS.values() if job.name in (script["wanted"] or chosen)]
                audit_script(setting, script, jobs[part::parts], order, partial(tell, script=number))
                tell(script=number, finished=True)


if __name__ == "__main__":
    serve(work)
