from regression_setup import same_weights, save_model, train, write_clips


# Without the fix, but with what it requires, it fails with `AssertionError: the resumed run has other weights`.
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    train(tmp_path, "--clip_grad 1 --epochs 2")
    unbroken = (tmp_path / "out/checkpoint-2").rename(tmp_path / "unbroken")

    train(tmp_path, "--clip_grad 1 --epochs 2")

    assert same_weights(tmp_path / "out/checkpoint-2", unbroken), "the resumed run has other weights"
