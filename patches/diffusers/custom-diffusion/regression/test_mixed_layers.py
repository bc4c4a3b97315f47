from regression_setup import CustomDiffusionTest


class TestMixedLayers(CustomDiffusionTest):
    # Without the fix, it fails with `have the same dtype`.
    def test_all_of_attention_in_bfloat16(self, tmp_path):
        self.train(tmp_path, f"{self.flags} {self.token} --mixed_precision bf16 --freeze_model crossattn")

        assert (tmp_path / "out/pytorch_custom_diffusion_weights.safetensors").exists()
