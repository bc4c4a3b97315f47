from regression_setup import ScriptTest, captioned, grey_images


class TestVaeDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix_sdxl.py"

    # Without the fix, it fails with `Input type`.
    def test_a_vae_in_bfloat16(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 2 --vae_precision bf16
            """
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
