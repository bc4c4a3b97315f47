from unittest import mock

from regression_setup import same_weights, save_model, tiny_vae, train, write_clips


# Without the fix, it fails with `AssertionError: Now only support loading vae latents`.
def test_a_loaded_vae_changes_nothing(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    train(tmp_path, f"--clip_grad 1 --output_dir {tmp_path}/plain")

    with mock.patch("video_vae.CausalVideoVAE.from_pretrained", return_value=tiny_vae()):
        train(tmp_path, "--clip_grad 1 --load_vae")

    assert same_weights(tmp_path / "out/checkpoint-1", tmp_path / "plain/checkpoint-1")
