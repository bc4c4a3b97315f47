import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from accelerate import Accelerator
backward = Accelerator.backward
def checked(self, loss):
    step = sys._getframe(1).f_locals
    first, second, third, fourth = step["prompt_embeds_input"]
    assert first.equal(second) and third.equal(fourth), "an instance image has the class prompt"
    backward(self, loss)
Accelerator.backward = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestPromptOrder(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def test_the_prompts_come_in_the_order_of_the_images(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64 --train_batch_size 2
            --max_train_steps 2 --with_prior_preservation --class_data_dir docs/source/en/imgs
            --class_prompt toy --num_class_images 2
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
