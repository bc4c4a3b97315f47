from regression_setup import ScriptTest, captioned, grey_images


class TestWideInput(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `must match the size`.
    def test_its_own_output_is_a_base(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 1
            """
        self.train(tmp_path, flags)
        self.model = (tmp_path / "out").rename(tmp_path / "first")
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
