import pytest
from regression_setup import save_vae_and_clips, train_vae, vae_log


# Without the fix, it fails with `UnboundLocalError`.
def test_the_pixel_loss_alone(tmp_path):
    save_vae_and_clips(tmp_path)
    train_vae(tmp_path, "--perceptual_weight 0 --pixelloss_weight 10")

    (total,), (pixels,) = vae_log(tmp_path / "out", "nll_loss"), vae_log(tmp_path / "out", "rec_loss")
    assert total == pytest.approx(10 * pixels)
