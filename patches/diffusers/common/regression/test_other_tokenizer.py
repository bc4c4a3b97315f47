import pytest
from regression_setup import ScriptTest, captioned, grey_images


class TestOtherTokenizer(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/controlnet/train_controlnet_sdxl.py"

    # Without the fix, it fails with `DID NOT RAISE`.
    def test_tokenizer_name_is_refused(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{data} --conditioning_image_column source --max_train_steps 1 --tokenizer_name another"
        with pytest.raises(Exception, match="--tokenizer_name is not supported"):
            self.train(tmp_path, flags)
