"""Picks the frames of a clip that give the rate at which the model plays. A patch copies this into the extractor."""

from __future__ import annotations

import cv2


def frames_at_24_fps(video_path: str, count: int) -> list[int]:
    """The first `count` of them. A clip within 5% of that rate, or without a rate, keeps every frame."""
    video = cv2.VideoCapture(video_path)
    rate = video.get(cv2.CAP_PROP_FPS)
    video.release()
    if 0 < rate < 24 * 0.95:
        raise ValueError(f"{video_path} has {rate:.4g} frames a second. Convert it: ffmpeg -i IN -vf fps=24 OUT")
    stride = rate / 24 if rate > 24 * 1.05 else 1
    return [round(number * stride) for number in range(count)]
