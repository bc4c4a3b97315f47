import sys

from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestResumePosition(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 4 --checkpointing_steps 1 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_resuming_in_the_middle_of_an_epoch(self, tmp_path):
        self.train(tmp_path)
        unbroken = {
            name: weight.clone() for name, weight in load_file(tmp_path / "pytorch_lora_weights.safetensors").items()
        }
        self.train(tmp_path, "--resume_from_checkpoint checkpoint-1")

        resumed = load_file(tmp_path / "pytorch_lora_weights.safetensors")
        assert all(resumed[name].equal(unbroken[name]) for name in unbroken), "the resumed run has other weights"
