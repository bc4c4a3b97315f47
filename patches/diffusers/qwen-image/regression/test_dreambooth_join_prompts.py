import os
import sys
import tempfile


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestJoinPrompts(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_prompts_of_unequal_length(self):
        with tempfile.TemporaryDirectory() as out:
            flags = f"""
                --pretrained_model_name_or_path {self.model} --output_dir {out}
                --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
                --max_sequence_length 48 --train_batch_size 2 --max_train_steps 2 --with_prior_preservation
                --class_data_dir docs/source/en/imgs --class_prompt marionette --num_class_images 2
                """.split()
            run_command([*self._launch_args, self.script, *flags])

            assert os.path.isfile(os.path.join(out, "pytorch_lora_weights.safetensors"))
