import torch
from regression_setup import CustomDiffusionTest
from safetensors.torch import load_file


class TestEncoderCast(CustomDiffusionTest):
    # Without the fix, it fails with `AssertionError: the token was trained in bfloat16`.
    def test_the_token_stays_in_float32(self, tmp_path):
        self.train(tmp_path, f"{self.flags} {self.token} --mixed_precision bf16")

        token = load_file(tmp_path / "out/TOK.safetensors")["TOK"]
        assert token.dtype == torch.float32, "the token was trained in bfloat16"
