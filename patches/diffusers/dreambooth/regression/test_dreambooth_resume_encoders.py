from regression_setup import INSTANCE_DATA, ScriptTest, assert_resumes


class TestResumeEncoders(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    # Without the fix, it fails with `Wrong model supplied`.
    def test_resuming_a_trained_text_encoder(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 4 --checkpointing_steps 2
            --train_text_encoder
            """
        assert_resumes(self, tmp_path, flags, "checkpoint-2", "out/text_encoder/model.safetensors")
