import shutil
import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestImageFiles(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_a_stray_file_is_skipped(self, tmp_path):
        shutil.copytree("docs/source/en/imgs", tmp_path / "images")
        (tmp_path / "images" / ".DS_Store").write_text("no image")
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir {tmp_path / "images"} --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
