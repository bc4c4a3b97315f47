from regression_setup import ScriptTest, grey_images


class TestValidationTimes(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `AssertionError: the epoch ends without a validation`.
    def test_an_epoch_counts_in_updates(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2 --validation_epochs 1 --gradient_accumulation_steps 2
            """
        log = self.train(tmp_path, f"{flags} --validation_prompt <toy> --num_validation_images 1")

        assert log.count("Running validation") == 1, "the epoch ends without a validation"
