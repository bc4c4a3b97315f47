import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from diffusers import StableDiffusion3Pipeline
generate = StableDiffusion3Pipeline.__call__
def checked(self, **options):
    assert not self.text_encoder_3.training, "T5 validates with dropout"
    return generate(self, **options, num_inference_steps=1)
StableDiffusion3Pipeline.__call__ = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestValidationDropout(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_sd3.py"

    def test_no_text_encoder_validates_in_training_mode(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --max_train_steps 1 --train_text_encoder --validation_prompt
            toy --num_validation_images 1
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "model_index.json").is_file()
