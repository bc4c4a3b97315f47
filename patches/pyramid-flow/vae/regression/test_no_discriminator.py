from regression_setup import save_vae_and_clips, train_vae, vae_log


# Without the fix, it fails with `TypeError: 'NoneType' object is not callable`.
def test_the_default_start_without_a_discriminator(tmp_path):
    save_vae_and_clips(tmp_path)
    train_vae(tmp_path, "--disc_start 0")

    assert vae_log(tmp_path / "out", "disc_factor") == [0]
