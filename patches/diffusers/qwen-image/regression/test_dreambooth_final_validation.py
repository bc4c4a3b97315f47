import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from functools import partialmethod
from diffusers import QwenImagePipeline
QwenImagePipeline.__call__ = partialmethod(QwenImagePipeline.__call__, height=64, width=64, num_inference_steps=2)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestFinalValidation(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_a_final_validation_prompt_alone(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2 --final_validation_prompt toy
            --num_validation_images 1
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "image_0.png").is_file()
