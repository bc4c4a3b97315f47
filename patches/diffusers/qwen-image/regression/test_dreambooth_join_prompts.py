import tempfile
from pathlib import Path

from regression_setup import CLASS_DATA, INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


class TestJoinPrompts(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_prompts_of_unequal_length(self):
        with tempfile.TemporaryDirectory() as folder:
            flags = f"""
                {INSTANCE_DATA} {CLASS_DATA} --class_prompt marionette
                --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2
                """
            self.train(folder, flags)

            assert Path(folder, LORA_WEIGHTS).is_file()
