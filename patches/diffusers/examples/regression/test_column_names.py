from regression_setup import ScriptTest, captioned, grey_images


class TestColumnNames(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `not in the dataset`.
    def test_a_caption_column_of_another_name(self, tmp_path):
        data = captioned(grey_images(tmp_path), column="words")
        flags = f"{data} --seed 0 --max_train_steps 2 --caption_column words"
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
