"""The set-up that the regression tests share.

`diffmend pr` writes the definitions that a test imports from here into that test, so each pull request stands alone.
The tests run from the root of a diffusers checkout, whose `examples` folder has `test_examples_utils`.
"""

import json
import textwrap
from pathlib import Path

from PIL import Image
from safetensors.torch import load_file
from test_examples_utils import ExamplesTestsAccelerate, run_command


LORA_WEIGHTS = "out/pytorch_lora_weights.safetensors"

# The folder has two images.
INSTANCE_DATA = "--instance_data_dir docs/source/en/imgs --instance_prompt TOK"
CLASS_DATA = "--with_prior_preservation --class_data_dir docs/source/en/imgs --class_prompt toy --num_class_images 2"

TWO_PROCESSES = ["env", "ACCELERATE_USE_CPU=true", "torchrun", "--standalone", "--nproc_per_node", "2"]


class ScriptTest(ExamplesTestsAccelerate):
    def train(self, folder, flags, before="", launcher=None):
        """Runs `self.script` on `self.model`, into `folder/out`. The code `before` runs first, in the same process."""
        script = [self.script]
        if before:
            start = Path(folder, "start.py")
            run_script = 'runpy.run_path(sys.argv.pop(1), run_name="__main__")'
            start.write_text(f"import runpy, sys, torch\n{before}\n{run_script}")
            script = [str(start), self.script]
        common = f"--pretrained_model_name_or_path {self.model} --output_dir {folder}/out --resolution 64"
        flags = f"{common} --train_batch_size 1 {flags}".split()
        return run_command([*(launcher or self._launch_args), *script, *flags], return_stdout=True)


AT_EACH_STEP = """
from accelerate import Accelerator
backward, seen = Accelerator.backward, []
def checked(accelerator, loss):
    backward(accelerator, loss)
    step = sys._getframe(1).f_locals
{}
Accelerator.backward = checked
"""


def at_each_step(check):
    """Code for `before` that runs `check` after each backward pass. `step` has the training loop's variables."""
    return AT_EACH_STEP.format(textwrap.indent(check, "    "))


def grey_images(folder, count=4):
    data = Path(folder, "data")
    data.mkdir()
    for number in range(count):
        Image.new("RGB", (64, 64), (240 * number // count,) * 3).save(data / f"{number}.png")
    return data


def tall_image(folder):
    """It is black at the top and white at the bottom."""
    data = Path(folder, "data")
    data.mkdir()
    Image.linear_gradient("L").resize((64, 128)).save(data / "0.png")
    return data


def captioned(data, column="text", with_source=False):
    """Makes a dataset of a folder of images, in which each may be its own `source`. Returns the flags that name it."""
    rows = []
    for path in sorted(data.glob("*.png")):
        row = {"file_name": path.name, column: f"toy {path.stem}"}
        if with_source:
            row["source_file_name"] = path.name
        rows.append(json.dumps(row))
    (data / "metadata.jsonl").write_text("\n".join(rows))
    return f"--dataset_name {data} --cache_dir {data.parent}/cache"


def assert_resumes(test, folder, flags, checkpoint, weights=LORA_WEIGHTS):
    """A run that is resumed from `checkpoint` must end with the weights of the run that saved it."""
    test.train(folder, flags)
    unbroken = {name: weight.clone() for name, weight in load_file(folder / weights).items()}
    test.train(folder, f"{flags} --resume_from_checkpoint {checkpoint}")
    resumed = load_file(folder / weights)

    assert all(resumed[name].equal(unbroken[name]) for name in unbroken), "the resumed run has other weights"
