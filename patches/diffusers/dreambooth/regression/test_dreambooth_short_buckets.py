import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestShortBuckets(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_fewer_images_than_a_batch(self, tmp_path):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 3 --max_train_steps 2
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
