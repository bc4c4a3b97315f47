"""`audit --compare` on real scripts, with patches of the tests' own that do harm."""

import json
import shutil

import pytest

from tests.engine.project import diffmend

pytestmark = pytest.mark.target("diffusers", one_pin=True)
SCRIPT = "examples/text_to_image/train_text_to_image.py"
FLAGS = "--dataset_name mine --train_batch_size 2 --lr_scheduler cosine --lr_warmup_steps 0"
# Each is a hunk, and what the comparison must say of it.
HARMS = {
    "frozen": ("  $_ = optimizer_cls(...)\n+ unet.up_blocks.requires_grad_(False)", "a change in the trained tensors"),
    "rate": ("  lr_scheduler.step()\n+ lr_scheduler.step()", "a change in the learning rates"),
    "dtype": ("  text_encoder.to(...)\n+ text_encoder.get_input_embeddings().half()", "CLIPTextModel in float16"),
    "pixels": ("- batch['pixel_values'].to(weight_dtype)\n+ batch['pixel_values'].to(weight_dtype) * 2 - 1", "AutoencoderKL gets -2.8"),
    "steps": ("  global_step += 1\n+ global_step += 1", "a change in the number of steps"),
    "start": ("  $parser.add_argument('--seed', ...)\n+ $parser.add_argument('-h')", "the run no longer ends"),
}  # fmt: skip


@pytest.mark.parametrize(
    "harm", ["frozen", *(pytest.param(each, marks=pytest.mark.thorough) for each in list(HARMS)[1:])]
)
def test_a_harmful_patch_shows_under_the_users_own_command(trees, tmp_path, harm):
    hunk, text = HARMS[harm]
    patch = tmp_path / "mine" / "diffusers" / "own" / "harmful.patch"
    patch.parent.mkdir(parents=True)
    patch.write_text(f"Subject: Do harm\n\n@@ {SCRIPT} @@\n{hunk}\n")
    script = shutil.copyfile(trees.stock / SCRIPT, tmp_path / "train.py")
    options = ["--target", "diffusers", "--patches", tmp_path / "mine", "--checkout", trees.stock, "--out", tmp_path]
    ran = diffmend("audit", *options, "--compare", "--json", "--", "python", script, *FLAGS.split())
    (entry,) = json.loads(ran.out)["scripts"]
    assert (ran.status, entry["cells"]["yours"]["state"], entry["comparisons"]["yours"]["state"]) == (1, "ok", "harm")
    assert text in entry["comparisons"]["yours"]["text"]
    assert text in (tmp_path / "audit.html").read_text()
