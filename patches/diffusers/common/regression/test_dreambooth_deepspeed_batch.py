from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, train_with_deepspeed
from safetensors.torch import load_file


class TestDeepspeedBatch(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `as batch size`.
    def test_it_trains_under_deepspeed(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --lr_warmup_steps 0"
        train_with_deepspeed(self, tmp_path, flags)

        assert any(weight.any() for name, weight in load_file(tmp_path / LORA_WEIGHTS).items() if "lora_B" in name)
