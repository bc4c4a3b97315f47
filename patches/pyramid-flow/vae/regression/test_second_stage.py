from regression_setup import save_vae_and_clips, train_vae


# Without the fix, but with what it requires, it fails with `AssertionError: the second stage trained nothing`.
def test_the_second_stage_trains_and_keeps_the_first(tmp_path):
    save_vae_and_clips(tmp_path)
    first = train_vae(tmp_path).vae.get_last_layer()
    checkpoint = tmp_path / "out/checkpoint.pth"
    saved = checkpoint.read_bytes()

    second = train_vae(tmp_path, f"--pretrained_vae_weight {checkpoint}").vae.get_last_layer()

    assert not second.equal(first), "the second stage trained nothing"
    assert checkpoint.read_bytes() == saved
