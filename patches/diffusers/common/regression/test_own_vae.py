import torch
from regression_setup import ENCODE, ScriptTest, calls_of, captioned, grey_images

from diffusers import AutoencoderKL


class TestOwnVae(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `AssertionError: another VAE is used`.
    def test_the_named_vae_is_used(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1 --seed 0
            --max_train_steps 2 --pretrained_vae_model_name_or_path {tmp_path}/vae
            """
        vae = AutoencoderKL.from_pretrained(self.model, subfolder="vae")
        vae.encoder.conv_out.bias.data += 1
        vae.save_pretrained(tmp_path / "vae")
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags)

        expected = vae.encode(encodes[0]["input"]).latent_dist.mean
        assert torch.allclose(encodes[0]["result"].latent_dist.mean, expected, atol=1e-3), "another VAE is used"
