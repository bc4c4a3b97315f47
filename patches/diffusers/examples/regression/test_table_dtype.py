import torch
from regression_setup import ScriptTest, grey_images
from safetensors.torch import load_file


class TestTableDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/textual_inversion/textual_inversion_sdxl.py"

    # Without the fix, it fails with `AssertionError: a token was trained in bfloat16`.
    def test_both_tables_are_in_float32(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2 --mixed_precision bf16
            """
        self.train(tmp_path, flags)

        for name in ("learned_embeds", "learned_embeds_2"):
            token = load_file(tmp_path / "out" / f"{name}.safetensors")["<toy>"]
            assert token.dtype == torch.float32, "a token was trained in bfloat16"
