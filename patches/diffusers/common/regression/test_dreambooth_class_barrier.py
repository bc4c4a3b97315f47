from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, TWO_PROCESSES, ScriptTest


SPY = """
import os, time
from PIL import Image
from torch.utils.data import DataLoader
save, start = Image.Image.save, DataLoader.__init__
def slow_save(*args):
    time.sleep(10 * int(os.environ["RANK"]))
    save(*args)
def checked(self, dataset, **options):
    assert getattr(dataset, "num_class_images", 2) == 2, "a class image is not there yet"
    start(self, dataset, **options)
Image.Image.save, DataLoader.__init__ = slow_save, checked
"""


class TestClassBarrier(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `AssertionError: a class image is not there yet`.
    def test_both_processes_see_all_generated_class_images(self, tmp_path):
        (tmp_path / "empty").mkdir()
        flags = f"""
            {INSTANCE_DATA} --max_train_steps 2 --sample_batch_size 1 --with_prior_preservation
            --class_data_dir {tmp_path}/empty --class_prompt toy --num_class_images 2
            """
        self.train(tmp_path, flags, before=SPY, launcher=TWO_PROCESSES)

        assert (tmp_path / LORA_WEIGHTS).is_file()
