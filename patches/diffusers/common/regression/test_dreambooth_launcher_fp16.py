import sys

import torch
from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestLauncherFp16(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 1 --checkpointing_steps 1 {more}
            """.split()
        run_command([*self._launch_args, "--mixed_precision", "fp16", self.script, *flags])

    def test_the_lora_is_trained_in_float32(self, tmp_path):
        self.train(tmp_path)

        weights = load_file(tmp_path / "checkpoint-1" / "pytorch_lora_weights.safetensors")
        assert all(weight.dtype == torch.float32 for weight in weights.values()), "the LoRA is in float16"
