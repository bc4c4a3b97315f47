import torch
from regression_setup import save_model, train, write_clips


# Without the fix, it fails with `UnpicklingError: Weights only load failed`.
def test_the_optimizer_state_loads_safely(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)

    train(tmp_path, "--clip_grad 1")

    state = torch.load(tmp_path / "out/checkpoint-1/optimizer.bin", weights_only=True)
    assert type(state["param_groups"][0]["lr"]) is float
