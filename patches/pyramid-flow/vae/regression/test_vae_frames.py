import pytest
from regression_setup import save_vae_and_clips, train_vae


# Without the fix, it fails with `DID NOT RAISE`.
def test_five_frames_are_not_compared_with_one(tmp_path):
    save_vae_and_clips(tmp_path)
    with pytest.raises(ValueError, match="got 5 frames and gave 1 back"):
        train_vae(tmp_path, "--max_frames 5")
