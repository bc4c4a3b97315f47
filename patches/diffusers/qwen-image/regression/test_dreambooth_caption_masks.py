import json
import shutil
import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestCaptionMasks(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_captions_without_padding(self, tmp_path):
        shutil.copytree("docs/source/en/imgs", tmp_path / "images")
        rows = [{"file_name": path.name, "text": "toy"} for path in (tmp_path / "images").iterdir()]
        (tmp_path / "images" / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --dataset_name {tmp_path / "images"} --cache_dir {tmp_path / "cache"} --instance_prompt sks
            --resolution 64 --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2
            --caption_column text
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
