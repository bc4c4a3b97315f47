import sys

from PIL import Image


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestClassImages(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    def test_an_epoch_covers_every_class_image(self, tmp_path):
        (tmp_path / "class").mkdir()
        for number in range(4):
            Image.new("RGB", (64, 64), (40 * number, 0, 0)).save(tmp_path / "class" / f"{number}.png")
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --num_train_epochs 1 --checkpointing_steps 1
            --with_prior_preservation --class_data_dir {tmp_path / "class"} --class_prompt toy
            --num_class_images 4
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert len(list((tmp_path / "out").glob("checkpoint-*"))) == 4
