from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


class TestPromptRows(ScriptTest):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_one_prompt_for_a_batch_of_two(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2"
        self.train(tmp_path, flags)

        assert (tmp_path / LORA_WEIGHTS).is_file()
