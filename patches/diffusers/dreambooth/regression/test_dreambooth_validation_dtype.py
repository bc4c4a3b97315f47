import sys

import torch
from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it. A CPU would autocast to bfloat16, where a GPU takes float16.
AS_ON_A_GPU = """
import runpy, sys, torch
torch.set_autocast_dtype("cpu", torch.float16)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestValidationDtype(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    def test_the_lora_stays_in_float32(self, tmp_path):
        (tmp_path / "start.py").write_text(AS_ON_A_GPU)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --max_train_steps 3 --checkpointing_steps 3 --mixed_precision
            fp16 --validation_prompt toy --num_validation_images 1
            """.split()
        run_command([*self._launch_args, str(tmp_path / "start.py"), self.script, *flags])

        weights = load_file(tmp_path / "checkpoint-3" / "pytorch_lora_weights.safetensors")
        assert all(weight.dtype == torch.float32 for weight in weights.values()), "the LoRA is in float16"
