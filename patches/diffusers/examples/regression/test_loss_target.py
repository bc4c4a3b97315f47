from regression_setup import ScriptTest, captioned, grey_images


SPY = """
from diffusers import UNet2DConditionModel
forward, mse_loss, outputs = UNet2DConditionModel.forward, torch.nn.functional.mse_loss, []
def noted(*args, **kwargs):
    outputs.append(forward(*args, **kwargs))
    return outputs[-1]
def checked(prediction, target, **kwargs):
    assert torch.equal(prediction, outputs[-1][0]), "the output is changed"
    return mse_loss(prediction, target, **kwargs)
UNet2DConditionModel.forward, torch.nn.functional.mse_loss = noted, checked
"""


class TestLossTarget(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the output is changed`.
    def test_the_output_itself_meets_the_sample(self, tmp_path):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 2 --prediction_type sample"
        self.train(tmp_path, flags, before=SPY)

        assert any((tmp_path / "out").rglob("*.safetensors"))
