"""Runs the checks of `watch` inside an audited run. It changes torch for good: use it in a forked process."""

from __future__ import annotations

import json
from pathlib import Path

from diffmend_plugins.harness.spying import around
from diffmend_plugins.tracer.aside import aside
from diffmend_plugins.tracer.run_log import Alarm
from diffmend_plugins.watch.checks.no_gradient import NoGradient
from diffmend_plugins.watch.hooks import install


class Alarms:
    def __init__(self, folder: Path, is_probed: bool = False) -> None:
        """The ranks of one run share `folder`. The probe replaces latents, noise and embeddings, which would mislead most checks."""
        hooks = install(str(folder), last_step=0)
        around(hooks, "safely", aside()(lambda real, *arguments: real(*arguments)))
        self._watcher = hooks.watcher
        for check in self._watcher.checks:
            if isinstance(check, NoGradient):
                check.is_strict = True
            elif is_probed:
                check.is_on = False
        if is_probed:
            self._watcher.tracer.stop()

    @aside()
    def raised(self) -> list[Alarm]:
        """End the watching, and return what this rank has found, and the checks that have failed."""
        self._watcher.end()
        log = self._watcher.log.file
        alarms = []
        for event in map(json.loads, log.read_text(encoding="utf-8").splitlines()):
            if "finding" in event:
                alarms.append(Alarm(event["finding"]["check"], event["finding"]["message"]))
            elif event.get("state") == "switched off":
                alarms.append(Alarm(event["check"], event["detail"], has_failed=True))
        return alarms
