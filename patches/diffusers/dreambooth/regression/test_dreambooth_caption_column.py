import sys

import pytest


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestCaptionColumn(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 1 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_a_plain_folder_has_no_columns(self, tmp_path):
        with pytest.raises(Exception, match="`--caption_column` needs a dataset"):
            self.train(tmp_path, "--caption_column text")
