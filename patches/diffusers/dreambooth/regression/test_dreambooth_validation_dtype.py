import torch
from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


# A CPU would autocast to bfloat16, where a GPU takes float16.
AS_ON_A_GPU = """
torch.set_autocast_dtype("cpu", torch.float16)
"""


class TestValidationDtype(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `but got dtype c10::Half` or `unscale FP16`.
    def test_the_lora_stays_in_float32(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 3 --checkpointing_steps 3
            --mixed_precision fp16 --validation_prompt toy --num_validation_images 1
            """
        self.train(tmp_path, flags, before=AS_ON_A_GPU)

        weights = load_file(tmp_path / "out/checkpoint-3/pytorch_lora_weights.safetensors")
        assert all(weight.dtype == torch.float32 for weight in weights.values()), "the LoRA is in float16"
