from regression_setup import extract_text, same_weights, save_model, train, write_clips


# Without the fix, it fails with `has no attribute 'null_text_embeds'`.
def test_features_train_like_the_text_encoder(tmp_path):
    save_model(tmp_path)
    extract_text(f"--anno_file {write_clips(tmp_path, count=32)}")
    flags = "--clip_grad 1 --iters_per_epoch 8"  # with the default seed, these steps drop some captions

    train(tmp_path, flags, encoder="")
    train(tmp_path, f"{flags} --output_dir {tmp_path}/encoded")

    assert same_weights(tmp_path / "out/checkpoint-8", tmp_path / "encoded/checkpoint-8")
