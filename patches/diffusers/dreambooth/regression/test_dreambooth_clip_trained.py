import sys

import torch


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestClipTrained(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --max_train_steps 1 --checkpointing_steps 1
            --train_text_encoder --max_grad_norm 0.001 --adam_beta1 0 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_the_trained_gradient_has_the_largest_norm(self, tmp_path):
        self.train(tmp_path)

        # With a beta of 0, Adam's first moment is the gradient itself.
        states = torch.load(tmp_path / "checkpoint-1" / "optimizer.bin")["state"].values()
        norm = torch.cat([state["exp_avg"].flatten() for state in states]).norm().item()
        assert abs(norm / 0.001 - 1) < 0.001, "the gradient is scaled down too far"
