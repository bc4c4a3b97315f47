from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, train_with_deepspeed
from safetensors.torch import load_file


class TestDeepspeedDtype(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    # Without the fix, it fails with `should be the same`.
    def test_validation_in_bfloat16(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_train_steps 1 --mixed_precision bf16
            --validation_prompt TOK --num_validation_images 1
            """
        train_with_deepspeed(self, tmp_path, flags)

        assert all(weight.isfinite().all() for weight in load_file(tmp_path / LORA_WEIGHTS).values())
