from regression_setup import INSTANCE_DATA, ScriptTest, assert_resumes


class TestResumePosition(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `AssertionError: the resumed run has other weights`.
    def test_resuming_in_the_middle_of_an_epoch(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 4 --checkpointing_steps 1"
        assert_resumes(self, tmp_path, flags, "checkpoint-1")
