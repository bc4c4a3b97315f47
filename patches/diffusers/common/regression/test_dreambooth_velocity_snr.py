import torch
from regression_setup import BACKWARD, INSTANCE_DATA, UNET, ScriptTest, at_timestep, calls_of, with_scheduler

from diffusers import DDPMScheduler
from diffusers.training_utils import compute_snr


class TestVelocitySnr(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `the loss has another weight`.
    def test_snr_gamma_with_v_prediction(self, tmp_path):
        base = with_scheduler(self.model, tmp_path, prediction_type="v_prediction")
        flags = f"{base} {INSTANCE_DATA} --max_train_steps 1 --snr_gamma 5"
        methods = ["diffusers.DDPMScheduler.get_velocity", UNET, BACKWARD]
        (target,), (step,), (backward,) = calls_of(methods, self, tmp_path, flags, at_timestep(900))

        scheduler = DDPMScheduler.from_pretrained(tmp_path / "base/scheduler")
        snr = compute_snr(scheduler, torch.tensor([900]))
        error = (step["result"][0] - target["result"]).square().mean()
        assert torch.isclose(backward["loss"], error * snr / (snr + 1)), "the loss has another weight"
