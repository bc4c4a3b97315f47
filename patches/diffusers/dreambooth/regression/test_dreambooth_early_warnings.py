from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


class TestEarlyWarnings(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_flux_advanced.py"

    # Without the fix, it fails with `You must initialize the accelerate state`.
    def test_a_class_prompt_without_prior_preservation(self, tmp_path):
        self.train(tmp_path, f"{INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 1 --class_prompt toy")

        assert (tmp_path / LORA_WEIGHTS).is_file()
