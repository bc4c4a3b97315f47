"""Starts the command, passes signals on to it, and reads its logs until it ends."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from typing import Any, Callable, Mapping, Sequence

from diffmend.errors import UserError
from diffmend.system import layout
from diffmend.system.launcher import program_name
from diffmend.watch.logs import Logs

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_PAUSE = 0.2  # seconds between two looks at the logs
_LONGEST_WAIT = 20  # seconds, for the other ranks to make their last step


def watch(
    command: Sequence[str], environment: Mapping[str, str], logs: Logs, steps: int, show: Callable[[Any], None]
) -> int:
    """Return the command's exit status as `subprocess` gives it, or 0 if it was ended after `steps`."""
    order = json.dumps([str(layout.PLUGINS), str(logs.folder), steps])
    try:
        process = subprocess.Popen(command, env={**environment, "DIFFMEND_WATCH": order}, close_fds=False)
    except OSError as error:
        raise UserError(f"cannot start {command[0]} ({error.strerror}); check its name, or --python") from None
    for name in _PASSED_ON:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: _pass_on(number, process))
    deadline, has_ended_it = None, False
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_PAUSE)
        for news in logs.read():
            show(news)
        if process.returncode is not None:
            return 0 if has_ended_it else process.returncode
        if logs.waiting and not has_ended_it:
            deadline = deadline or time.monotonic() + _LONGEST_WAIT
            if len(logs.waiting) >= max(logs.waiting.values()) or time.monotonic() > deadline:
                has_ended_it = True
                _end(process, command, logs)


def _pass_on(number: int, process: subprocess.Popen[bytes]) -> None:
    """A terminal sends its own signals to the command too, and a second Ctrl-C would cut its clean-up short."""
    if sys.platform == "win32":
        return
    if number in (signal.SIGINT, signal.SIGQUIT):
        with suppress(OSError), open("/dev/tty", "rb") as terminal:
            if os.tcgetpgrp(terminal.fileno()) == os.getpgrp():
                return
    process.send_signal(number)


def _end(process: subprocess.Popen[bytes], command: Sequence[str], logs: Logs) -> None:
    """The ranks leave by themselves, and a launcher with them. A shell script would go on as if the run were whole."""
    is_launcher = program_name(command[0]).startswith(("python", "torchrun", "accelerate", "deepspeed"))
    if str(process.pid) not in logs.waiting and not is_launcher:
        process.terminate()
    (logs.folder / "end").touch()
    time.sleep(_PAUSE)  # for the ranks to see that before the folder goes
