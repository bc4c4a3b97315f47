from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


class TestCacheDtype(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    # Without the fix, it fails with `Input type`.
    def test_the_latent_cache_under_mixed_precision(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --cache_latents --mixed_precision bf16
            """
        self.train(tmp_path, flags)

        assert (tmp_path / LORA_WEIGHTS).is_file()
