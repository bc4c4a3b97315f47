import pytest
from regression_setup import save_vae_and_clips, train_vae


# Without the fix, it fails with `DID NOT RAISE`.
def test_mixed_training_needs_a_rank_for_the_clips(tmp_path):
    save_vae_and_clips(tmp_path)
    with pytest.raises(SystemExit, match="needs two GPUs"):
        train_vae(tmp_path, "--use_image_video_mixed_training --max_frames 9")
