import pytest
from regression_setup import ScriptTest, grey_images


class TestTableRows(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `Regex pattern did not match`.
    def test_a_missing_caption_is_named(self, tmp_path):
        data = grey_images(tmp_path, count=2)
        (data / "metadata.csv").write_text("file_name,text\n0.png,a toy\n1.png,\n")
        with pytest.raises(Exception, match=r"Row 1 .*1\.png.* has no 'text'"):
            self.train(tmp_path, f"--train_data_dir {data} --cache_dir {tmp_path}/cache --max_train_steps 1")
