"""Looks at a folder of clips before a run starts. `unusable-clips` copies this into the script."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import imageio_ffmpeg


def refuse_unusable_clips(dataset: Any) -> None:
    """Stop if over a tenth of the clips would be replaced, or lack a caption. It reads 100 of them at most."""
    sample, faults = dataset.video_paths[:: len(dataset.video_paths) // 100 + 1], []
    suffix = ".json" if dataset.caption_format == "json" else ".txt"
    for path in sample:
        caption = Path(dataset.caption_dir, Path(path).stem + suffix)
        try:
            frames = imageio_ffmpeg.count_frames_and_secs(path)[0]
        except RuntimeError:  # ffmpeg cannot read it
            frames = 0
        if frames < dataset.num_frames:
            faults.append(f"{path} has {frames} frames, and --num_frames is {dataset.num_frames}")
        elif not caption.is_file():
            faults.append(f"{caption} is missing")
    if len(faults) > len(sample) / 10:
        raise ValueError(f"Of {len(sample)} clips, {len(faults)} cannot be used. Mend or remove them: {faults[0]}.")
