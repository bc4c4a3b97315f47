from regression_setup import save_vae_and_clips, train_vae, vae_log


# Without the fix, it fails with `ZeroDivisionError`.
def test_the_discriminator_starts_at_its_step(tmp_path):
    save_vae_and_clips(tmp_path)
    train_vae(tmp_path, "--add_discriminator --disc_start 2 --epochs 3")

    assert vae_log(tmp_path / "out", "disc_factor") == [0, 0, 1]
