import sys

from PIL import Image


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from accelerate import Accelerator
backward = Accelerator.backward
def checked(self, loss):
    told = sys._getframe(1).f_locals["add_time_ids"][-1].tolist()
    assert told == [192, 128, 16, 0, 64, 64], "the class row has another image's size"
    backward(self, loss)
Accelerator.backward = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestClassSizes(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def test_a_class_row_has_its_own_size_and_crop(self, tmp_path):
        (tmp_path / "class").mkdir()
        Image.new("RGB", (128, 192)).save(tmp_path / "class" / "tall.png")
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 1 --center_crop --with_prior_preservation --class_prompt toy
            --num_class_images 1 --class_data_dir {tmp_path}/class
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
