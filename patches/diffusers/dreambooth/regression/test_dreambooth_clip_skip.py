from regression_setup import CLASS_DATA, INSTANCE_DATA, UNET, ScriptTest, calls_of


class TestClipSkip(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, it fails with `missing 1 required positional argument: 'clip_skip'`.
    def test_prior_preservation_with_frozen_text_encoders(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_train_steps 2 {CLASS_DATA} --clip_skip 1 --class_prompt TOK"
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        instance_text, class_text = steps[0]["encoder_hidden_states"]
        assert instance_text.equal(class_text), "one prompt skips no layer"
