from regression_setup import ScriptTest, at_each_step, grey_images


CHECK = """
assert accelerator.mixed_precision == "bf16", "the launcher is overruled"
"""


class TestLauncherPrecision(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `AssertionError: the launcher is overruled`.
    def test_the_launcher_sets_the_precision(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2
            """
        self.train(tmp_path, flags, at_each_step(CHECK), launcher=[*self._launch_args, "--mixed_precision=bf16"])

        assert any((tmp_path / "out").rglob("*.safetensors"))
