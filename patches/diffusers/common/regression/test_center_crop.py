import json
import sys

from PIL import Image


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from accelerate import Accelerator
backward, seen = Accelerator.backward, []
def checked(self, loss):
    backward(self, loss)
    local = sys._getframe(1).f_locals
    assert local["batch"]["edited_pixel_values"].abs().max() < 0.6, "the picture is squashed"
Accelerator.backward = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestCenterCrop(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    def train(self, folder, more):
        data = folder / "data"
        data.mkdir(exist_ok=True)
        for number in range(0 if any(data.iterdir()) else 1):
            Image.linear_gradient("L").resize((64, 128)).save(data / f"{number}.png")
            row = {"file_name": f"{number}.png", "source_file_name": f"{number}.png", "text": f"toy {number}"}
            with open(data / "metadata.jsonl", "a") as file:
                print(json.dumps(row), file=file)
        (folder / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {folder}/out
            --dataset_name {data} --cache_dir {folder}/cache --resolution 64 --train_batch_size 1
            --original_image_column source --edited_image_column image --edit_prompt_column text
            {more}
            """.split()
        run_command([*self._launch_args, str(folder / "spy.py"), self.script, *flags])

    def test_the_ends_of_a_tall_image_are_cut_off(self, tmp_path):
        self.train(tmp_path, "--seed 0 --max_train_steps 2 --center_crop")

        assert any((tmp_path / "out").rglob("*.safetensors"))
