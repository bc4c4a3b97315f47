from regression_setup import CLASS_DATA, INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, at_each_step


CHECK = """
assert step["class_prompt_hidden_states"].equal(step["instance_prompt_hidden_states"]), "one prompt skips no layer"
"""


class TestClipSkip(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, it fails with `missing 1 required positional argument: 'clip_skip'`.
    def test_prior_preservation_with_frozen_text_encoders(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_train_steps 2 {CLASS_DATA} --clip_skip 1 --class_prompt TOK"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / LORA_WEIGHTS).is_file()
