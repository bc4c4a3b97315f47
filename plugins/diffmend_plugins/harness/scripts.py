"""Starts a script as its user would, inside a process that is thrown away afterwards."""

from __future__ import annotations

import io
import os
import runpy
import sys
from contextlib import redirect_stderr
from typing import Sequence


def run_script(path: str, arguments: Sequence[object]) -> None:
    sys.argv = [path, *map(str, arguments)]
    sys.path.insert(0, os.path.dirname(os.path.abspath(path)))
    errors = _Tee()
    try:
        with redirect_stderr(errors):
            runpy.run_path(path, run_name="__main__")
    except SystemExit as stop:
        # argparse prints its reason and exits with a bare number.
        if isinstance(stop.code, int) and stop.code:
            stop.args = (errors.last_line or f"status {stop.code}",)
        if stop.code:
            raise


class _Tee(io.TextIOBase):
    last_line = ""

    def write(self, text: str) -> int:
        self.last_line = text.strip().rpartition("\n")[2] or self.last_line
        os.write(2, text.encode(errors="replace"))
        return len(text)
