from regression_setup import LORA_WEIGHTS, AmusedTest


class TestSavedParts(AmusedTest):
    # Without the fix, it fails with `AssertionError: the output has no LoRA`.
    def test_the_lora_is_saved(self, tmp_path):
        self.train(tmp_path, "--use_lora --max_train_steps 1")

        assert (tmp_path / LORA_WEIGHTS).exists(), "the output has no LoRA"
