import torch
from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


class TestLauncherFp16(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `AssertionError: the LoRA is in float16` or `unscale FP16`.
    def test_the_lora_is_trained_in_float32(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 1 --checkpointing_steps 1"
        self.train(tmp_path, flags, launcher=[*self._launch_args, "--mixed_precision", "fp16"])

        weights = load_file(tmp_path / "out/checkpoint-1/pytorch_lora_weights.safetensors")
        assert all(weight.dtype == torch.float32 for weight in weights.values()), "the LoRA is in float16"
