import sys

from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestResumeEncoders(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --max_train_steps 4 --checkpointing_steps 2
            --train_text_encoder {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_resuming_a_trained_text_encoder(self, tmp_path):
        self.train(tmp_path)
        unbroken = {
            name: weight.clone() for name, weight in load_file(tmp_path / "text_encoder" / "model.safetensors").items()
        }
        self.train(tmp_path, "--resume_from_checkpoint checkpoint-2")

        resumed = load_file(tmp_path / "text_encoder" / "model.safetensors")
        assert all(resumed[name].equal(unbroken[name]) for name in unbroken), "the resumed run has other weights"
