import torch
from regression_setup import AmusedTest


class TestLoraAverage(AmusedTest):
    # Without the fix, it fails with `must match the size of tensor`.
    def test_a_lora_with_an_average(self, tmp_path):
        self.train(tmp_path, "--use_lora --use_ema --max_train_steps 2")

        assert torch.load(tmp_path / "out/checkpoint-2/ema.pt")["optimization_step"] == 2
