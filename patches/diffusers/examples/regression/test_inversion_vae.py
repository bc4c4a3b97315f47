from regression_setup import ScriptTest, grey_images


SPY = """
from diffusers import AutoencoderKL
def checked(self, pixels):
    assert self.config.force_upcast and pixels.dtype == torch.float32, "the VAE encodes in float16"
    open(sys.argv[sys.argv.index("--output_dir") + 1] + "/encoded", "w").close()
    sys.exit()
AutoencoderKL.encode = checked
"""


class TestInversionVae(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/textual_inversion/textual_inversion_sdxl.py"

    # Without the fix, it fails with `AssertionError: the VAE encodes in float16`.
    def test_the_vae_encodes_in_float32(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 1 --mixed_precision fp16
            """
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / "out" / "encoded").exists()
