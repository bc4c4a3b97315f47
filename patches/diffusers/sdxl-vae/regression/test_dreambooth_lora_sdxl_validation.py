import sys
import tempfile
from pathlib import Path

import torch
from PIL import Image

from diffusers import AutoencoderKL


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Autocast is float16 on CUDA. Make it so on a CPU too.
LAUNCHER = """
import runpy, sys, torch
torch.set_autocast_dtype("cpu", torch.float16)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestSDXLValidation(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def test_a_vae_that_overflows_float16_gives_finite_images(self):
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            # This convolution feeds a GroupNorm, so its scale does not matter in float32.
            vae = AutoencoderKL.from_pretrained(self.model, subfolder="vae")
            with torch.no_grad():
                vae.decoder.mid_block.resnets[0].conv1.weight.sign_().mul_(60000)
            vae.save_pretrained(work / "vae")
            (work / "images").mkdir()
            Image.new("RGB", (64, 64), "teal").save(work / "images" / "0.png")
            (work / "launcher.py").write_text(LAUNCHER)

            flags = f"""
                --pretrained_model_name_or_path {self.model} --pretrained_vae_model_name_or_path {work / "vae"}
                --instance_data_dir {work / "images"} --instance_prompt toy --output_dir {work / "out"}
                --resolution 64 --train_batch_size 1 --max_train_steps 1
                --validation_prompt toy --num_validation_images 1
                """.split()
            log = run_command([*self._launch_args, str(work / "launcher.py"), self.script, *flags], return_stdout=True)

            assert "Running validation" in log
            # numpy says this when NaN is turned into a black image.
            assert "invalid value encountered in cast" not in log
