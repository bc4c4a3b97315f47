import runpy

import torch


# Without the fix, it fails with `AssertionError: the latent is lost`.
def test_the_folder_of_a_latent_is_made(tmp_path):
    save_tensor = runpy.run_path("tools/extract_video_vae_latents.py")["save_tensor"]
    path = tmp_path / "latents" / "kite.pt"

    save_tensor(torch.ones(3), str(path))

    assert path.exists(), "the latent is lost"
    assert torch.load(path).equal(torch.ones(3))
