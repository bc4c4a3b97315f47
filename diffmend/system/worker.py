"""Runs a module in the user's interpreter, which has torch and the other libraries that the engine does without.

`call` runs a tool that talks to the user itself. `ask` runs *workers*: a worker reads one order as JSON, and prints
events, one JSON object a line. Its last event has `done` or `error`. `diffmend_plugins.harness.worker` is the
other end.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from selectors import EVENT_READ, DefaultSelector
from typing import IO, Any, Iterator, Sequence

from diffmend.errors import UserError
from diffmend.system import layout


@contextmanager
def _started(python: str | None, name: str, words: Sequence[str], **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    """diffmend may lie among other libraries, which must not shadow the interpreter's. So it gets links to ours alone."""
    python = python or sys.executable
    with tempfile.TemporaryDirectory(prefix="diffmend-") as folder:
        for package in (layout.ENGINE, layout.PLUGINS / "diffmend_plugins", layout.DATA / "tests"):
            if os.name == "nt":  # where links need a privilege
                shutil.copytree(package, Path(folder, package.name))
            else:
                os.symlink(package, Path(folder, package.name))
        start = shutil.copy(Path(__file__).with_name("start.py"), folder)
        try:
            process = subprocess.Popen([python, start, name, *words], bufsize=0, **streams)
        except OSError as error:
            raise UserError(f"cannot start {python} ({error.strerror}); name an interpreter with --python") from None
        with process, ExitStack() as stack:
            stack.callback(process.terminate)
            yield process


def call(python: str | None, name: str, module: str, arguments: Sequence[str]) -> int:
    """Run a module that talks to the user itself, under the program name `name`."""
    with _started(python, name, [module, *arguments]) as process:
        return process.wait()


def ask(python: str | None, name: str, module: str, orders: Sequence[object]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Start a worker for each order, and yield their events as they come, each with the number of its order."""
    if os.name == "nt":
        raise UserError(f"{name} forks processes, which Windows cannot; run it in WSL")
    with ExitStack() as stack:
        selector = stack.enter_context(DefaultSelector())
        for number, order in enumerate(orders):
            given = stack.enter_context(tempfile.TemporaryFile("w+"))
            errors = stack.enter_context(tempfile.TemporaryFile("w+", errors="replace"))
            json.dump(order, given)
            given.seek(0)
            started = _started(python, name, [module], stdin=given, stdout=subprocess.PIPE, stderr=errors)
            events: Any = stack.enter_context(started).stdout
            selector.register(events, EVENT_READ, (number, events, errors))
        while selector.get_map():
            for key, _ in selector.select():
                number, events, errors = key.data
                line = events.readline()
                if not line:
                    raise UserError(_last_words(name, errors))
                if not line.startswith(b'{"'):
                    continue  # a library has printed something
                event = json.loads(line)
                if "error" in event:
                    raise UserError(event["error"])
                if "done" in event:
                    selector.unregister(events)
                else:
                    yield number, event


def _last_words(name: str, errors: IO[str]) -> str:
    """Return the message for a worker that ended before it was done."""
    errors.seek(0)
    last = (errors.read().strip().splitlines() or ["no output"])[-1]
    if last.startswith("error: "):
        return last.partition(" ")[2]
    return f"{name} broke off ({last}); check the interpreter, or name another with --python"
