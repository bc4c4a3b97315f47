"""Facts about the checkpoints in a run's output folder."""

from __future__ import annotations

import re

from diffmend.scan.facts.images import data_folder
from diffmend.scan.facts.local_run import LocalRun, Unsettled


def has_false_checkpoint(run: LocalRun) -> bool:
    """A folder that is missing beside the data has yet to be made. Without the data, this may be another machine."""
    if not (run.path("output_dir").is_dir() or data_folder(run).is_dir()):
        raise Unsettled
    for path in run.path("output_dir").glob("checkpoint*"):
        if not (re.fullmatch(r"checkpoint-\d+", path.name) and (path / "random_states_0.pkl").is_file()):
            return True
    return False


FACTS = {"--output_dir holds what only looks like a checkpoint": has_false_checkpoint}
