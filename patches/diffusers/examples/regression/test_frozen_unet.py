from regression_setup import ScriptTest, captioned, grey_images


CHECK = """
from diffusers import UNet2DConditionModel
def check(module, inputs):
    if isinstance(module, UNet2DConditionModel):
        assert all(each.grad is None for each in module.parameters()), "the UNet has gradients"
torch.nn.modules.module.register_module_forward_pre_hook(check)
"""


class TestFrozenUnet(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/t2i_adapter/train_t2i_adapter_sdxl.py"

    # Without the fix, it fails with `AssertionError: the UNet has gradients`.
    def test_the_unet_gets_no_gradient(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source
            --adapter_model_name_or_path hf-internal-testing/tiny-adapter --seed 0 --max_train_steps 2
            """
        self.train(tmp_path, flags, before=CHECK)

        assert any((tmp_path / "out").rglob("*.safetensors"))
