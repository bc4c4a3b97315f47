import torch
from regression_setup import load_runner, save_model, tiny_vae


# Without the fix, it fails with `AssertionError: the latents have changed`.
def test_decoding_leaves_the_latents_alone(tmp_path):
    save_model(tmp_path)
    runner = load_runner(tmp_path)
    runner.vae = tiny_vae().requires_grad_(False)
    latents = torch.ones(1, 16, 2, 4, 4)

    runner.decode_latent(latents)

    assert (latents == 1).all(), "the latents have changed"
