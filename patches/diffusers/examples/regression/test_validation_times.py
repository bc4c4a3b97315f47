from regression_setup import ScriptTest, at_each_step, grey_images


CHECK = """
assert step["args"].validation_steps == 2, "an epoch has 2 updates"
"""


class TestValidationTimes(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `AssertionError: an epoch has 2 updates`.
    def test_an_epoch_counts_in_updates(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2 --validation_epochs 1 --gradient_accumulation_steps 2
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
