from regression_setup import CustomDiffusionTest

from diffusers import UNet2DConditionModel


class TestAttentionLoad(CustomDiffusionTest):
    # Without the fix, it fails with `AssertionError: nothing is loaded`.
    def test_the_saved_layers_load(self, tmp_path):
        self.train(tmp_path, f"{self.flags} {self.token}")

        unet = UNet2DConditionModel.from_pretrained(self.model, subfolder="unet")
        unet.load_attn_procs(tmp_path / "out", weight_name="pytorch_custom_diffusion_weights.safetensors")
        assert any("custom_diffusion" in name for name in unet.state_dict()), "nothing is loaded"
