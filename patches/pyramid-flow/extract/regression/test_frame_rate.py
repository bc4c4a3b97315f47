import runpy

import cv2
import numpy
import pytest
from regression_setup import write_rows


# Without the fix, it fails with `AssertionError: the clip is slowed down`.
def test_a_faster_clip_keeps_its_speed(tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 48, (32, 32))
    for number in range(20):
        video.write(numpy.full((32, 32, 3), 10 * number, numpy.uint8))
    video.release()
    write_rows(tmp_path, [{"video": str(tmp_path / "clip.avi"), "latent": "clip.pt"}])
    (rows,) = tmp_path.glob("*.jsonl")

    (clip,) = runpy.run_path("tools/extract_video_vae_latents.py")["VideoDataset"](rows, 32, 32, 9)[0]

    last_grey = (clip["input"][0, :, -1].mean().item() + 1) * 127.5
    assert last_grey == pytest.approx(160, abs=3), "the clip is slowed down"
