import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
import torch
from diffusers import AutoencoderKL
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
vae = AutoencoderKL.from_pretrained(sys.argv[sys.argv.index("--pretrained_model_name_or_path") + 1], subfolder="vae")
sample = DiagonalGaussianDistribution.sample
def checked(self):
    right = vae.encode(sys._getframe(1).f_locals["batch"]["pixel_values"].cpu()).latent_dist.mean
    assert torch.allclose(self.mean.cpu(), right, atol=1e-2), "the latents are those of another image"
    return sample(self)
DiagonalGaussianDistribution.sample = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestLatentCache(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    def test_cached_latents_are_those_of_the_batch(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --num_train_epochs 16 --center_crop --cache_latents
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
