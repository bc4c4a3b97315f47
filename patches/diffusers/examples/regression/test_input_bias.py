import torch
from regression_setup import ScriptTest, captioned, grey_images


class TestInputBias(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `AssertionError: the bias is another`.
    def test_training_starts_from_the_pretrained_bias(self, tmp_path):
        from diffusers import UNet2DConditionModel

        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 1 --learning_rate 0
            """
        self.train(tmp_path, flags)

        base = UNet2DConditionModel.from_pretrained(self.model, subfolder="unet")
        saved = UNet2DConditionModel.from_pretrained(tmp_path / "out", subfolder="unet")
        assert torch.equal(base.conv_in.bias, saved.conv_in.bias), "the bias is another"
