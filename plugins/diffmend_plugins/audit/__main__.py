"""The end of `diffmend audit` that has torch. It reads an order as JSON, and prints one JSON line for each event."""

from __future__ import annotations

import json
import signal
import sys
import tempfile
from contextlib import closing, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NEEDS = ("torch", "torchvision", "transformers", "accelerate", "PIL")


def _tell(**event: Any) -> None:
    print(json.dumps(event), flush=True)


def main(order: dict[str, Any]) -> None:
    missing = [name for name in _NEEDS if find_spec(name) is None]
    if missing:
        _tell(
            error=f"{sys.executable} lacks {', '.join(missing)}; name your training environment's Python with --python"
        )
        return
    from diffmend_plugins.audit import rows
    from diffmend_plugins.audit.auditor import LIMIT, Auditor, Unfit
    from diffmend_plugins.audit.scenarios import SCENARIOS

    for name in set(order["scenarios"]) - set(SCENARIOS):
        _tell(error=f"there is no scenario '{name}'; there are {', '.join(SCENARIOS)}")
        return
    chosen = [each for each in SCENARIOS.values() if each.name in (order["scenarios"] or SCENARIOS)]
    _tell(scenarios={each.name: each.about for each in chosen})
    scripts = [Path(script) for script in order["scripts"]]
    wanted = order.get("wanted") or [[]] * len(scripts)
    with tempfile.TemporaryDirectory(prefix="diffmend-audit-") as scratch:
        auditor = Auditor(
            scripts,
            [Path(folder) for folder in order["path"]],
            Path(scratch).resolve(),
            order["limit"] or LIMIT,
            order.get("on_device", False),
        )
        with closing(auditor):
            for number, script in enumerate(scripts):
                try:
                    subject = auditor.subject(script)
                except Unfit as reason:
                    cell = rows.cell(rows.NOT_MEASURED, f"not measured: {reason}")
                    _tell(script=number, scenario=chosen[0].name, cell=cell)
                else:
                    own = [each for each in chosen if each.name in (wanted[number] or SCENARIOS)]
                    for name, cell in auditor.cells(subject, own):
                        _tell(script=number, scenario=name, cell=cell)
                _tell(script=number, finished=True)
    _tell(done=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main(json.load(sys.stdin))
