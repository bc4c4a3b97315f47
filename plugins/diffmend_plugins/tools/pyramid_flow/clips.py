"""Finds the videos that are not what the extractor assumes: 24 frames a second, and as many as the trainer takes."""

from __future__ import annotations

import math
import os
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Iterator

RATE, FRAMES_A_LATENT = 24, 8
_TOLERANCE = 0.05  # so that 23.976 and 25 pass
ABSENT = "absent"  # no warning, since training needs no video
ADVICE = {
    "rate": f"do not give {RATE} frames a second. Unless the fix frame-rate was in when they were extracted, the model "
    f"learns their motion at another speed. Convert them, as with `ffmpeg -i IN -vf fps={RATE} OUT`, and extract again.",
    "short": "are short, so they do not train the last temporal positions. If most are, use longer clips or a lower --max_frames.",
    "long": "are long, so their end is left out. Cut them, or see that each caption describes the start.",
    "cut": "have latents that are shorter than they could be. Extract them with a higher --num_frames.",
    "unreadable": "give no frames, so the extractor cannot make their latents.",
    "unchecked": "were not checked for frame rate and length; install opencv-python-headless for that.",
}


def doubts_about(row: dict[str, Any], latent_frames: int, extracted: int) -> Iterator[tuple[str, str]]:
    """Pairs of ABSENT or a key of ADVICE, and the finding. `extracted` is the length of the row's latent, or 0."""
    path = row.get("video")
    if not (isinstance(path, str) and os.path.isfile(path)):
        if "video" in row:
            yield ABSENT, ""
        return
    if not find_spec("cv2"):
        yield "unchecked", ""
        return
    rate, count = _measured(path)
    picked = _picked(row.get("frames"), count)
    if not picked:
        yield "unreadable", f"{path} is no video that OpenCV reads, or has none of the row's `frames`"
        return
    wanted = (latent_frames - 1) * FRAMES_A_LATENT + 1
    if "frames" not in row and rate > RATE * (1 + _TOLERANCE):
        thinned = [round(number * rate / RATE) for number in range(math.ceil((count - 0.5) * RATE / rate))]
        # Only a latent that is shorter than all frames would make it shows that the extractor has left some out.
        if extracted == _latent_frames(len(thinned)) < _latent_frames(min(count, wanted)):
            picked = thinned
    # The first latent holds one frame, and each further one 8. Frames that do not fill a latent are dropped.
    usable = (len(picked) - 1) // FRAMES_A_LATENT * FRAMES_A_LATENT + 1
    used = picked[: min(usable, wanted)]
    if len(used) > 1:
        rate *= (len(used) - 1) / (used[-1] - used[0])  # the row may pick every second frame, say
        if abs(rate / RATE - 1) > _TOLERANCE:
            yield "rate", f"{path} gives {rate:.4g} frames a second, and the model plays {RATE}"
    if 0 < extracted <= (len(used) - 1) // FRAMES_A_LATENT:
        have = (extracted - 1) * FRAMES_A_LATENT + 1
        yield "cut", f"{path} gives {len(picked)} frames, but its latent holds {have}; a full clip has {wanted}"
    elif len(picked) < wanted:
        yield (
            "short",
            f"{path} gives {len(picked)} frames, of which {len(used)} are trained on; a full clip has {wanted}",
        )
    elif len(picked) >= wanted + FRAMES_A_LATENT:
        yield "long", f"{path} gives {len(picked)} frames, of which {len(used)} are trained on"


def _latent_frames(frames: int) -> int:
    return (frames - 1) // FRAMES_A_LATENT + 1


def _measured(path: str) -> tuple[float, int]:
    """By the library that the extractor reads with. Frames are counted only where the container does not tell."""
    cv2 = import_module("cv2")
    video = cv2.VideoCapture(os.path.abspath(path).encode(errors="replace").decode())  # a surrogate would crash it
    try:
        count = int(video.get(cv2.CAP_PROP_FRAME_COUNT))
        return video.get(cv2.CAP_PROP_FPS), count if count > 0 else sum(iter(video.grab, False))
    finally:
        video.release()


def _picked(frames: object, count: int) -> range | list[int]:
    """The extractor takes the listed frames in the video's order, once each, and stops at the last one of the list."""
    if frames is None:
        return range(count)
    if not (isinstance(frames, list) and frames and all(isinstance(each, (int, float)) for each in frames)):
        return []
    return sorted({int(each) for each in frames if 0 <= each <= min(frames[-1], count - 1) and each == int(each)})
