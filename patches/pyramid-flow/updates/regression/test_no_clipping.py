from regression_setup import same_weights, save_model, train, write_clips


# Without the fix, it fails with `TypeError: float() argument must be`.
def test_without_clip_grad_nothing_is_clipped(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)

    train(tmp_path, "")
    train(tmp_path, f"--clip_grad 1e9 --output_dir {tmp_path}/unclipped")

    assert same_weights(tmp_path / "out/checkpoint-1", tmp_path / "unclipped/checkpoint-1")
