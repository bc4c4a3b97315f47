"""`audit` on the flags that people really give, and on scripts that are older than their library."""

import re
import shlex

import pytest

from diffmend_plugins.audit.auditor import Unfit
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.fixture
def own_cell(auditor):
    def run(script, flags, **launcher):
        subject = auditor.subject(script)
        return auditor.cell(subject, auditor.own_run(subject, script.name, {"flags": flags, **launcher}).scenario)

    return run


@pytest.mark.parametrize("name", ["sdxl", "flux2", "sana"])
def test_the_command_of_upstreams_readme_raises_no_alarm(trees, own_cell, name):
    folder = trees.patched / "examples/dreambooth"
    command = re.search(r"accelerate launch (train_(?:.*\\\n)+.*)", (folder / f"README_{name}.md").read_text("utf-8"))[
        1
    ]
    script, *flags = shlex.split(command.replace("\\\n", " "))
    assert "--push_to_hub" in flags
    assert own_cell(folder / script, flags)["text"] == "ok"


def test_a_fault_shows_under_the_users_flags_and_its_images_are_named(trees, own_cell):
    flags = "--instance_data_dir dog --instance_prompt=sks --with_prior --class_data_dir dogs --class_prompt dog"
    flags = [*flags.split(), "--train_batch_size=2", "--gradient_accumulation_steps=4"]
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"
    stock, patched = (own_cell(tree / script, flags, mixed_precision="fp16") for tree in (trees.stock, trees.patched))
    assert (stock["text"], patched["text"]) == ("12 of 24 rows mispaired", "ok")
    assert all((list(pair["trained_with"]) != [pair["caption"]]) == bool(pair["faults"]) for pair in stock["pairs"])


@pytest.mark.parametrize("release", ["v0.29.0"], indirect=True)
def test_an_old_sd3_script_raises_no_false_alarm(release, auditor):
    subject = auditor.subject(release("vae-shift").stock / "examples/dreambooth/train_dreambooth_lora_sd3.py")
    assert auditor.cell(subject, SCENARIOS["plain"])["text"] == "ok"


@pytest.mark.parametrize("release", ["v0.24.0"], indirect=True)
def test_a_script_that_needs_an_older_diffusers_names_it(release, auditor):
    examples = release("first-lines").stock / "examples"
    with pytest.raises(Unfit, match=r"install 'diffusers==0\.24\.\*'"):
        auditor.subject(examples / "advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py")
    cell = auditor.cell(auditor.subject(examples / "dreambooth/train_dreambooth_lora.py"), SCENARIOS["plain"])
    assert "install 'diffusers==0.24.*'" in cell["older"]
