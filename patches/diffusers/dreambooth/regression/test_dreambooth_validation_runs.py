from regression_setup import INSTANCE_DATA, ScriptTest


class TestValidationRuns(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    # Without the fix, it fails with `unexpected keyword argument 'keep_fp32_wrapper'`.
    def test_validation_between_epochs(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 3 --validation_prompt toy
            --num_validation_images 1
            """
        self.train(tmp_path, flags)

        assert (tmp_path / "out/model_index.json").is_file()
