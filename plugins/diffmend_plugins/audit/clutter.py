"""Makes an output folder as untidy as a user's: archives and copies beside the checkpoints, and what a kill left."""

from __future__ import annotations

import shutil
from pathlib import Path

from diffmend_plugins.harness.forkserver import Failure

_FOLDERS = ("checkpoints", "checkpoint-best", "checkpoint-1-keep")


def clutter(output: Path, step: int) -> None:
    """The newest whole checkpoint stays that of this step."""
    whole = output / f"checkpoint-{step}"
    for name in _FOLDERS:
        (output / name).mkdir()
    (output / f"{whole.name}.zip").write_bytes(b"an archive")
    (output / "checkpoint-900").mkdir()
    cut_off = Path(shutil.copytree(whole, output / "checkpoint-800", ignore=shutil.ignore_patterns("random_states*")))
    for file in cut_off.glob("optimizer*.bin"):
        file.write_bytes(file.read_bytes()[:100])


def assert_kept(output: Path) -> None:
    for name in _FOLDERS:
        if not (output / name).exists():
            raise Failure("Lost", f"the script deleted the folder {name}, which is no checkpoint of its own")
