import torch
from regression_setup import ENCODE, ScriptTest, calls_of, grey_images


class TestLauncherPrecision(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `AssertionError: the launcher is overruled`.
    def test_the_launcher_sets_the_precision(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2
            """
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags, launcher=[*self._launch_args, "--mixed_precision=bf16"])

        assert encodes[0]["input"].dtype == torch.bfloat16, "the launcher is overruled"
