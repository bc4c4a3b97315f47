import json
import shutil

from regression_setup import LORA_WEIGHTS, ScriptTest


class TestCaptionMasks(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `'NoneType' object is not subscriptable`.
    def test_captions_without_padding(self, tmp_path):
        shutil.copytree("docs/source/en/imgs", tmp_path / "images")
        rows = [{"file_name": path.name, "text": "toy"} for path in (tmp_path / "images").iterdir()]
        (tmp_path / "images" / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
        flags = f"""
            --dataset_name {tmp_path}/images --cache_dir {tmp_path}/cache --instance_prompt sks
            --max_sequence_length 48 --max_train_steps 2 --caption_column text
            """
        self.train(tmp_path, flags)

        assert (tmp_path / LORA_WEIGHTS).is_file()
