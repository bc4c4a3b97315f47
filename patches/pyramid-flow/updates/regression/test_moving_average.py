import torch
from regression_setup import load_runner, save_model, train, write_clips


# Without the fix, it fails with `AssertionError: the average has not followed`.
def test_the_average_follows_the_weights(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    first = load_runner(tmp_path).dit.state_dict()

    train(tmp_path, "--clip_grad 1 --ema_update --lr 0.01 --warmup_epochs 0 --warmup_steps 0")

    files = ("pytorch_model.bin", "pytorch_model_ema.bin")
    trained, average = (torch.load(tmp_path / "out/checkpoint-1" / file) for file in files)
    for name, weight in average.items():
        expected = first[name].float().lerp(trained[name], 1 - 0.9999**100)
        assert torch.allclose(weight.float(), expected, atol=1e-6), "the average has not followed"
