from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, TWO_PROCESSES, ScriptTest


class TestWrappedModels(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    # Without the fix, it fails with `'DistributedDataParallel' object has no attribute`.
    def test_trained_text_encoders_in_two_processes(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --train_text_encoder"
        self.train(tmp_path, flags, launcher=TWO_PROCESSES)

        assert (tmp_path / LORA_WEIGHTS).is_file()
