import shutil

from regression_setup import LORA_WEIGHTS, ScriptTest


class TestImageFiles(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `UnidentifiedImageError`.
    def test_a_stray_file_is_skipped(self, tmp_path):
        shutil.copytree("docs/source/en/imgs", tmp_path / "images")
        (tmp_path / "images" / ".DS_Store").write_text("no image")
        flags = f"""
            --instance_data_dir {tmp_path}/images --instance_prompt sks --max_sequence_length 48
            --max_train_steps 2
            """
        self.train(tmp_path, flags)

        assert (tmp_path / LORA_WEIGHTS).is_file()
