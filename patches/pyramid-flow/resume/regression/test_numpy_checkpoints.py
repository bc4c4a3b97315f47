import numpy
import torch
from regression_setup import save_model, train, write_clips


# Without the fix, it fails with `UnpicklingError: Weights only load failed`.
def test_a_checkpoint_with_a_numpy_rate_resumes(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    train(tmp_path, "--clip_grad 1")
    state = torch.load(tmp_path / "out/checkpoint-1/optimizer.bin", weights_only=False)
    state["param_groups"][0]["lr"] = numpy.float64(5e-5)  # as in every checkpoint so far
    torch.save(state, tmp_path / "out/checkpoint-1/optimizer.bin")

    train(tmp_path, "--clip_grad 1 --epochs 2")

    resumed = torch.load(tmp_path / "out/checkpoint-2/optimizer.bin", weights_only=False)
    assert resumed["state"][0]["step"] == 2
