import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestValidationRuns(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --max_train_steps 3 --validation_prompt toy
            --num_validation_images 1 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_validation_between_epochs(self, tmp_path):
        self.train(tmp_path)

        assert (tmp_path / "model_index.json").is_file()
