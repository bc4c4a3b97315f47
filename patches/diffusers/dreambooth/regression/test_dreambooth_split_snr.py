import torch
from regression_setup import BACKWARD, CLASS_DATA, INSTANCE_DATA, UNET, ScriptTest, calls_of

from diffusers import DDPMScheduler
from diffusers.training_utils import compute_snr


class TestSplitSnr(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_snr_gamma_with_prior_preservation(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA} --snr_gamma 0.05"
        methods = ["diffusers.DDPMScheduler.add_noise", UNET, BACKWARD]
        noisings, steps, backwards = calls_of(methods, self, tmp_path, flags)

        errors = (steps[0]["result"][0] - noisings[0]["noise"]).square().mean(dim=(1, 2, 3))
        snr = compute_snr(DDPMScheduler.from_pretrained(self.model, subfolder="scheduler"), steps[0]["timestep"][:2])
        expected = (errors[:2] * snr.clamp(max=0.05) / snr).mean() + errors[2:].mean()
        assert torch.isclose(backwards[0]["loss"], expected), "the loss has other weights"
