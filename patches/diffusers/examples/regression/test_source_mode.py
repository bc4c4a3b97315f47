from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
mode = step["vae"].encode(step["original_pixel_values"]).latent_dist.mode()
assert torch.allclose(step["original_image_embeds"], mode), "the source is sampled"
"""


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
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
