import torch
from regression_setup import BACKWARD, CLASS_DATA, INSTANCE_DATA, UNET, ScriptTest, calls_of


class TestSplitWeights(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_each_half_of_the_batch_has_its_own_weights(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA} --do_edm_style_training"
        methods = ["diffusers.EulerDiscreteScheduler.add_noise", UNET, BACKWARD]
        noisings, steps, backwards = calls_of(methods, self, tmp_path, flags)

        # With its own weight, a row's error in the denoised image equals its error in the noise.
        errors = (steps[0]["result"][0] - noisings[0]["noise"]).square().mean(dim=(1, 2, 3))
        expected = errors[:2].mean() + errors[2:].mean()
        assert torch.isclose(backwards[0]["loss"], expected, rtol=1e-3), "a half has the weights of the other"
