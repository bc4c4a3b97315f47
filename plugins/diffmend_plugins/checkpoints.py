"""Tells a run's checkpoints from whatever else lies in its output folder. Patches copy this into the scripts."""

from __future__ import annotations

import re
import warnings
from pathlib import Path
from zipfile import is_zipfile


def is_whole_checkpoint(output_dir: str, name: str) -> bool:
    """accelerate writes the random states last, and a file of torch's that was cut off is no zip archive."""
    folder = Path(output_dir, name)
    if not (re.fullmatch(r"checkpoint-\d+", name) and folder.is_dir()):
        return False
    is_whole = all(map(is_zipfile, [folder / "random_states_0.pkl", *folder.glob("optimizer*.bin")]))
    if not is_whole and any(folder.iterdir()):
        warnings.warn(f"Passing over {folder}, which was not written to its end.", stacklevel=2)
    return is_whole
