import sys
import tempfile
from pathlib import Path

from PIL import Image


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestQwenImagePriorPreservation(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_an_epoch_covers_every_class_image(self):
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            for kind, count in (("instance", 2), ("class", 4)):
                (work / kind).mkdir()
                for number in range(count):
                    Image.new("RGB", (64, 64), (40 * number, 0, 0)).save(work / kind / f"{number}.png")

            flags = f"""
                --pretrained_model_name_or_path {self.model} --output_dir {work / "out"}
                --instance_data_dir {work / "instance"} --class_data_dir {work / "class"}
                --with_prior_preservation --num_class_images 4
                --resolution 64 --train_batch_size 2 --num_train_epochs 1 --checkpointing_steps 1
                """.split()
            prompts = ["--instance_prompt", "sks toy", "--class_prompt", "a photo of a small wooden toy"]
            run_command([*self._launch_args, self.script, *flags, *prompts])

            # Four class images at batch size 2 make two steps.
            assert {path.name for path in (work / "out").glob("checkpoint-*")} == {"checkpoint-1", "checkpoint-2"}
