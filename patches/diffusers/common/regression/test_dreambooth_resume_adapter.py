from regression_setup import INSTANCE_DATA, ScriptTest, assert_resumes


class TestResumeAdapter(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    # Without the fix, it fails with `AssertionError: the resumed run has other weights`.
    def test_a_resumed_run_goes_on_learning(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 4 --checkpointing_steps 2"
        assert_resumes(self, tmp_path, flags, "checkpoint-2")
