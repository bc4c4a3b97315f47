"""Writes one process's events, one JSON object a line, into the folder that all processes of the command share."""

from __future__ import annotations

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

_LONGEST_WAIT = 30  # seconds, for the other ranks to make their last step


def rank_and_size() -> tuple[int, int]:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return 0, 1


class Log:
    def __init__(self, folder: str) -> None:
        self.folder = Path(folder)

    @property
    def file(self) -> Path:
        return self.folder / f"{os.getpid()}.jsonl"

    def write(self, **event: Any) -> None:
        # A full disk or a removed folder must not stop the run.
        with suppress(OSError), open(self.file, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def exchange(self, topic: str, value: object) -> list[Any]:
        """Leave a value for the other ranks, and return those that they have left so far. It never waits.

        The rank that comes last sees them all. Ranks are told from those of another launch by their parent.
        """
        prefix = f"{topic}-{os.getppid()}-"
        own = self.folder / f"{prefix}{os.getpid()}.value"
        own.with_suffix(".new").write_text(json.dumps(value))
        own.with_suffix(".new").replace(own)
        return [json.loads(file.read_text()) for file in self.folder.glob(f"{prefix}*.value") if file != own]

    def wait_for_the_end(self) -> None:
        """A rank that left at once would crash those that are still in their last step."""
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or rank_and_size()[1])
        self.write(enough=ranks)
        deadline = time.monotonic() + _LONGEST_WAIT
        while not (self.folder / "end").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
