from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


SPY = """
from diffusers import AutoencoderKL
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
vae = AutoencoderKL.from_pretrained(sys.argv[sys.argv.index("--pretrained_model_name_or_path") + 1], subfolder="vae")
sample = DiagonalGaussianDistribution.sample
def checked(self):
    right = vae.encode(sys._getframe(1).f_locals["batch"]["pixel_values"].cpu()).latent_dist.mean
    assert torch.allclose(self.mean.cpu(), right, atol=1e-2), "the latents are those of another image"
    return sample(self)
DiagonalGaussianDistribution.sample = checked
"""


class TestLatentCache(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the latents are those of another image`.
    def test_cached_latents_are_those_of_the_batch(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 16 --center_crop --cache_latents"
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / LORA_WEIGHTS).is_file()
