"""Runs a target's auditor in another interpreter, and reads what it finds. `diffmend_plugins.audit` is the other end."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import IO, Any, Iterator, NamedTuple, Sequence

from diffmend import layout, output
from diffmend.errors import UserError
from diffmend.interpreter import starting

OK = "ok"
_MOST_WORKERS = 4  # each holds a gigabyte of libraries


class Cell(NamedTuple):
    """One script in one scenario."""

    fields: dict[str, Any]
    cures: Sequence[str] = ()

    @property
    def is_ok(self) -> bool:
        return bool(self.fields["state"] == OK)


class Script(NamedTuple):
    name: str
    file: Path
    shown: Path
    cells: dict[str, Cell]  # by scenario; one that the script has no flag for is missing
    wanted: list[str]  # the scenarios to run, if not all that were ordered


def run_auditor(module: str, scripts: list[Script], order: dict[str, object], python: str | None) -> dict[str, str]:
    """Fills the scripts' cells in, and returns what each scenario is."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(len(scripts), cores, _MOST_WORKERS)
    what = "Trying the cures on" if scripts[0].wanted else "Auditing"
    output.note(f"{what} {len(scripts)} script{'s' * (len(scripts) > 1)}; loading torch comes first")
    scenarios: dict[str, str] = {}
    finished = 0
    with ExitStack() as stack:
        selector = stack.enter_context(DefaultSelector())
        for share in (scripts[number::workers] for number in range(workers)):
            log = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            own = {
                **order,
                "scripts": [str(script.file) for script in share],
                "wanted": [script.wanted for script in share],
            }
            process = stack.enter_context(_start(python, module, own, log))
            stack.callback(process.terminate)
            assert process.stdout
            selector.register(process.stdout, EVENT_READ, (share, log))
        for share, event in _events(selector):
            scenarios = event.get("scenarios", scenarios)
            script = share[event.get("script", 0)]
            if "cell" in event:
                script.cells[event["scenario"]] = Cell(event["cell"])
                output.progress(f"{script.name}, {event['scenario']}: {event['cell']['text']}")
            elif "finished" in event:
                finished += 1
                good = sum(cell.is_ok for cell in script.cells.values())
                output.progress("")
                output.note(f"[{finished}/{len(scripts)}] {script.name}: {good} of {len(script.cells)} scenarios ok")
    return scenarios


def _start(python: str | None, module: str, order: dict[str, object], log: IO[str]) -> subprocess.Popen[bytes]:
    # The plugins' folder may be another environment's site-packages, which must not shadow this one's libraries.
    start = "import runpy, sys; sys.path[0:1] = []; sys.path.append(sys.argv[1]); runpy.run_module(sys.argv[2], None, '__main__')"
    with starting(python, "audit") as python:
        command = [python, "-c", start, str(layout.PLUGINS), module]
        process = subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
    assert process.stdin
    with suppress(BrokenPipeError), process.stdin:
        process.stdin.write(json.dumps(order).encode())
    return process


def _events(selector: DefaultSelector) -> Iterator[tuple[list[Script], dict[str, Any]]]:
    while selector.get_map():
        for key, _ in selector.select():
            stream: Any = key.fileobj
            share, log = key.data
            line = stream.readline()
            if not line:
                log.seek(0)
                last = (log.read().strip().splitlines() or ["no output"])[-1]
                raise UserError(f"the audit broke off ({last}); check the interpreter, or name another with --python")
            event = json.loads(line) if line.startswith(b'{"') else {}
            if "error" in event:
                raise UserError(event["error"])
            if "done" in event:
                selector.unregister(stream)
            yield share, event
