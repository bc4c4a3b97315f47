from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
assert step["vae"].config.scaling_factor == 0.125, "another VAE is used"
"""


class TestOwnVae(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `AssertionError: another VAE is used`.
    def test_the_named_vae_is_used(self, tmp_path):
        from diffusers import AutoencoderKL

        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1 --seed 0
            --max_train_steps 2 --pretrained_vae_model_name_or_path {tmp_path}/vae
            """
        vae = AutoencoderKL.from_pretrained(self.model, subfolder="vae", scaling_factor=0.125)
        vae.save_pretrained(tmp_path / "vae")
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
