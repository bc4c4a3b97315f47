import torch
from regression_setup import AmusedTest


class TestLoraAverage(AmusedTest):
    # Without the fix, it fails with `must match the size of tensor`.
    def test_a_lora_with_an_average(self, tmp_path):
        self.train(tmp_path, "--use_lora --use_ema --max_train_steps 2")
        self.train(tmp_path, "--use_lora --use_ema --max_train_steps 4 --resume_from_checkpoint latest")

        assert torch.load(tmp_path / "out/checkpoint-4/ema.pt")["optimization_step"] == 4
