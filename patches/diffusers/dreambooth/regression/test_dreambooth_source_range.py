import json
import sys
from pathlib import Path

from PIL import Image


sys.path.append(str(Path(__file__).parent))
import train_dreambooth_lora_flux2_img2img as script  # noqa: E402


class TestSourceRange:
    # Without the fix, it fails with `AssertionError: the source has another grey`.
    def test_a_bright_source_image_keeps_its_grey(self, tmp_path):
        Image.new("RGB", (64, 64), (144, 144, 144)).save(tmp_path / "grey.png")
        row = {"file_name": "grey.png", "source_file_name": "grey.png", "text": "toy"}
        (tmp_path / "metadata.jsonl").write_text(json.dumps(row))
        flags = f"""
            --pretrained_model_name_or_path unused --dataset_name {tmp_path} --cache_dir {tmp_path / ".cache"}
            --cond_image_column source --caption_column text
            """.split()
        script.args = script.parse_args(flags)

        example = script.DreamBoothDataset(None, "sks", size=64, buckets=[(64, 64)])[0]

        assert example["cond_images"].allclose(example["instance_images"], atol=0.01), "the source has another grey"
