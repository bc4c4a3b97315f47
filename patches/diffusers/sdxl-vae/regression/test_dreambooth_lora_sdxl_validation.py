import tempfile

import torch
from regression_setup import INSTANCE_DATA, ScriptTest


# Autocast is float16 on CUDA. Make it so on a CPU too.
AS_ON_A_GPU = """
torch.set_autocast_dtype("cpu", torch.float16)
"""


class TestSDXLValidation(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: the image is black`.
    def test_a_vae_that_overflows_float16_gives_finite_images(self):
        from diffusers import AutoencoderKL

        with tempfile.TemporaryDirectory() as folder:
            # This convolution feeds a GroupNorm, so its scale does not matter in float32.
            vae = AutoencoderKL.from_pretrained(self.model, subfolder="vae")
            with torch.no_grad():
                vae.decoder.mid_block.resnets[0].conv1.weight.sign_().mul_(60000)
            vae.save_pretrained(f"{folder}/vae")
            flags = f"""
                {INSTANCE_DATA} --pretrained_vae_model_name_or_path {folder}/vae --max_train_steps 1
                --validation_prompt toy --num_validation_images 1
                """
            log = self.train(folder, flags, before=AS_ON_A_GPU)

        assert "Running validation" in log
        # numpy says this when NaN is turned into a black image.
        assert "invalid value encountered in cast" not in log, "the image is black"
