import torch
from regression_setup import save_vae_and_clips, train_vae


# Without the fix, it fails with `AssertionError: the betas are (0.9, 0.999)`.
def test_the_optimizer_has_the_given_betas(tmp_path):
    save_vae_and_clips(tmp_path)
    train_vae(tmp_path, "--opt_betas 0.9 0.95")

    optimizer = torch.load(tmp_path / "out/checkpoint.pth", weights_only=False)["optimizer"]
    betas = optimizer["param_groups"][0]["betas"]
    assert betas == (0.9, 0.95), f"the betas are {betas}"
