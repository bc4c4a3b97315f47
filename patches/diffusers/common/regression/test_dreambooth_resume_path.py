import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestResumePath(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --checkpointing_steps 2 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_a_checkpoint_of_another_folder(self, tmp_path):
        self.train(tmp_path / "first", "--max_train_steps 2")
        self.train(tmp_path / "second", f"--max_train_steps 4 --resume_from_checkpoint {tmp_path}/first/checkpoint-2")

        assert [path.name for path in (tmp_path / "second").glob("checkpoint-*")] == ["checkpoint-4"]
