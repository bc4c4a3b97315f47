"""The end of a command that has the libraries. `diffmend.system.worker` starts it and describes the protocol."""

from __future__ import annotations

import json
import os
import signal
import sys
from contextlib import suppress
from typing import Any, Callable

Tell = Callable[..., None]


class Refusal(Exception):
    """Its text is the command's error."""


def serve(work: Callable[[dict[str, Any], Tell], None]) -> None:
    """`work` gets the order, and a function that sends its keyword arguments as an event."""
    events = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever else is printed must not break into an event

    def tell(**event: Any) -> None:
        print(json.dumps(event), file=events, flush=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, BrokenPipeError):
        try:
            work(json.load(sys.stdin), tell)
            tell(done=True)
        except Refusal as refusal:
            tell(error=str(refusal))
