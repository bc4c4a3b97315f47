from regression_setup import CustomDiffusionTest


class TestNoModifier(CustomDiffusionTest):
    # Without the fix, it fails with `object is not iterable`.
    def test_a_run_without_a_token(self, tmp_path):
        self.train(tmp_path, self.flags)

        assert (tmp_path / "out/pytorch_custom_diffusion_weights.safetensors").exists()
