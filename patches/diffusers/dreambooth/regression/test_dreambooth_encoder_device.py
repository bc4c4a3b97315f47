import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
import torch
from accelerate import Accelerator
backward = Accelerator.backward
def checked(self, loss):
    step = sys._getframe(1).f_locals
    frozen = step["text_encoder_two"]
    assert (frozen.device.type, frozen.dtype) == (self.device.type, torch.bfloat16), "T5 was left as it was loaded"
    backward(self, loss)
Accelerator.backward = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestEncoderDevice(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    def test_the_frozen_text_encoder_is_moved_and_cast(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2 --train_text_encoder
            --mixed_precision bf16
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "transformer").is_dir()
