import sys

from PIL import Image


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys, torch
from diffusers import AutoencoderKL
def checked(self, pixels):
    assert self.config.force_upcast and pixels.dtype == torch.float32, "the VAE encodes in float16"
    open(sys.argv[sys.argv.index("--output_dir") + 1] + "/encoded", "w").close()
    sys.exit()
AutoencoderKL.encode = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestInversionVae(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/textual_inversion/textual_inversion_sdxl.py"

    def train(self, folder, more):
        data = folder / "data"
        data.mkdir(exist_ok=True)
        for number in range(0 if any(data.iterdir()) else 4):
            Image.new("RGB", (64, 64), (60 * number,) * 3).save(data / f"{number}.png")
        (folder / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {folder}/out
            --train_data_dir {data} --resolution 64 --train_batch_size 1
            --placeholder_token <toy> --initializer_token a --repeats 1
            {more}
            """.split()
        run_command([*self._launch_args, str(folder / "spy.py"), self.script, *flags])

    def test_the_vae_encodes_in_float32(self, tmp_path):
        self.train(tmp_path, "--seed 0 --max_train_steps 1 --mixed_precision fp16")

        assert (tmp_path / "out" / "encoded").exists()
