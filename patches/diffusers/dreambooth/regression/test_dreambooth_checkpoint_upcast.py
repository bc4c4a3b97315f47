import torch
from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


class TestCheckpointUpcast(ScriptTest):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    # Without the fix, it fails with `expected dtype`.
    def test_the_run_goes_on_after_a_checkpoint(self, tmp_path):
        flags = "--mixed_precision bf16 --upcast_before_saving --checkpointing_steps 1 --max_train_steps 2"
        self.train(tmp_path, f"{INSTANCE_DATA} {flags}")
        saved = load_file(tmp_path / "out/checkpoint-2/pytorch_lora_weights.safetensors")

        assert {weight.dtype for weight in saved.values()} == {torch.float32}
