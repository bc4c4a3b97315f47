import torch
from regression_setup import save_vae_and_clips, train_vae


# Without the fix, it fails with `AttributeError: 'Namespace' object has no attribute 'momentum'`.
def test_sgd_has_a_momentum(tmp_path):
    save_vae_and_clips(tmp_path)
    train_vae(tmp_path, "--opt sgd")

    optimizer = torch.load(tmp_path / "out/checkpoint.pth", weights_only=False)["optimizer"]
    assert optimizer["param_groups"][0]["momentum"] == 0.9
