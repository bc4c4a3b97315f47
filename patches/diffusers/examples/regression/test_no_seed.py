from regression_setup import ScriptTest, captioned, grey_images


class TestNoSeed(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `manual_seed expected a long`.
    def test_a_run_without_a_seed(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text
            --max_train_steps 2
            """
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
