import torch
from regression_setup import ENCODE, UNET, ScriptTest, calls_of, captioned, grey_images


class TestSourceMode(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix_sdxl.py"

    # Without the fix, it fails with `AssertionError: the source is sampled`.
    def test_the_source_is_the_mode(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 2
            """
        encodes, steps = calls_of([ENCODE, UNET], self, tmp_path, flags)

        source = steps[-1]["sample"].chunk(2, dim=1)[1]
        assert torch.allclose(source, encodes[-1]["result"].latent_dist.mode()), "the source is sampled"
