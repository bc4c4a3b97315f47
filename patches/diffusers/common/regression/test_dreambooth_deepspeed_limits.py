import pytest
from regression_setup import INSTANCE_DATA, ScriptTest, train_with_deepspeed


class TestDeepspeedLimits(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `Regex pattern did not match`.
    def test_a_text_encoder_is_refused(self, tmp_path):
        with pytest.raises(Exception, match="Launch without it, or drop --train_text_encoder"):
            train_with_deepspeed(self, tmp_path, f"{INSTANCE_DATA} --max_train_steps 1 --train_text_encoder")
