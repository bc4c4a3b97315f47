from regression_setup import INSTANCE_DATA, ScriptTest, assert_resumes


class TestResumeTokens(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, but with what it requires, it fails with `AssertionError: the resumed run has other weights`.
    def test_a_checkpoint_brings_its_tokens_back(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 4 --checkpointing_steps 2 --train_text_encoder_ti"
        assert_resumes(self, tmp_path, flags, "checkpoint-2", "out/out_emb.safetensors")
