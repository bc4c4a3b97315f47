from regression_setup import LORA_WEIGHTS, ScriptTest, at_timestep, captioned, grey_images, with_scheduler
from safetensors.torch import load_file


class TestZeroSnr(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `the weights are not finite`.
    def test_the_last_timestep(self, tmp_path):
        base = with_scheduler(self.model, tmp_path, rescale_betas_zero_snr=True)
        flags = f"{base} {captioned(grey_images(tmp_path))} --max_train_steps 2 --snr_gamma 5"
        self.train(tmp_path, flags, at_timestep(999))

        weights = load_file(tmp_path / LORA_WEIGHTS).values()
        assert all(weight.isfinite().all() for weight in weights), "the weights are not finite"
