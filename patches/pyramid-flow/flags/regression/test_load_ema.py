import torch
from regression_setup import load_runner, save_model, train, write_clips


# Without the fix, it fails with `AssertionError: the average starts from the model`.
def test_the_average_starts_from_its_file(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    weights = load_runner(tmp_path).dit.state_dict()
    torch.save({name: torch.zeros_like(weight) for name, weight in weights.items()}, tmp_path / "zeros.bin")

    train(tmp_path, f"--clip_grad 1 --ema_update --ema_decay 1 --load_ema_model {tmp_path}/zeros.bin")

    average = torch.load(tmp_path / "out/checkpoint-1/pytorch_model_ema.bin")
    assert not any(weight.any() for weight in average.values()), "the average starts from the model"
