import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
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
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestClassBarrier(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"
    two_processes = ("torchrun", "--standalone", "--nproc_per_node", "2")

    def test_both_processes_see_all_generated_class_images(self, tmp_path, monkeypatch):
        (tmp_path / "empty").mkdir()
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64 --train_batch_size 1
            --max_train_steps 2 --sample_batch_size 1 --with_prior_preservation --class_data_dir {
            tmp_path / "empty"
        } --class_prompt toy --num_class_images 2
            """.split()
        run_command([*self.two_processes, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
