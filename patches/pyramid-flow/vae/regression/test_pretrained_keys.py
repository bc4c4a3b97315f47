import pytest
import torch
from regression_setup import save_vae_and_clips, tiny_vae, train_vae


# Without the fix, it fails with `DID NOT RAISE`.
def test_a_file_of_which_nothing_loads_is_refused(tmp_path):
    save_vae_and_clips(tmp_path)
    torch.save(tiny_vae().state_dict(), tmp_path / "plain.bin")

    with pytest.raises(ValueError, match="has no weight named vae"):
        train_vae(tmp_path, f"--pretrained_vae_weight {tmp_path}/plain.bin")
