import pytest
from regression_setup import INSTANCE_DATA, ScriptTest


class TestCaptionColumn(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `DID NOT RAISE`.
    def test_a_plain_folder_has_no_columns(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 1 --caption_column text"
        with pytest.raises(Exception, match="`--caption_column` needs a dataset"):
            self.train(tmp_path, flags)
