import sys
from pathlib import Path

from PIL import Image


sys.path.append(str(Path(__file__).parent))
import train_dreambooth_lora_ideogram4 as script  # noqa: E402


class TestIdeogramBuckets:
    # Without the fix, it fails with `AssertionError: the class image has another shape`.
    def test_a_class_image_has_the_shape_of_its_bucket(self, tmp_path):
        Image.new("RGB", (128, 64)).save(tmp_path / "wide.png")
        flags = f"--pretrained_model_name_or_path unused --instance_data_dir {tmp_path} --instance_prompt sks"
        script.args = script.parse_args(flags.split())

        example = script.DreamBoothDataset(tmp_path, "sks", "toy", tmp_path, size=64, buckets=[(64, 128)])[0]

        assert example["instance_images"].shape == (3, 64, 128)
        assert example["class_images"].shape == (3, 64, 128), "the class image has another shape"
