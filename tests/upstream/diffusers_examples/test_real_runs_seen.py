"""A planted fault for each check of the arithmetic, the pictures, the output folder, the flags and the services."""

import re

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.single_flags import unread_flags
from diffmend_plugins.tracer.run_log import Run
from tests.upstream.diffusers_examples.releases import other_libraries
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
SD, FLOW = "train_text_to_image_lora", "lora_lumina2"
ACTING = {"run": Run(("--noise_offset=0.5",), must_act="--noise_offset")}
PLANTS = {
    "more noise": (SD, "ends", {}, "(latents.float(), noise, timesteps).to", "(latents.float(), 1.05 * noise, timesteps).to", "noise's share of the input"),
    "a mirror": (SD, "formats", {}, "return image if", "image = image.rotate(180)\n    return image if", "palette image, CMYK image"),
    "no accumulation": (SD, "clip", {"images": 4, "accumulation": 2}, "Accelerator(\n        gradient_accumulation_steps=", "Accelerator(\n        gradient_accumulation_steps=1 or ", "takes 1 of the 2 batches"),
    "no upload": (SD, "hub", {}, "upload_folder(\n", "dict(\n", "not uploaded"),
    "an idle flag": (SD, "seed", ACTING, "if args.noise_offset:", "if False:", "changes no weight"),
    "a later timestep": (SD, "ends", {}, "(latents.float(), noise, timesteps).to", "(latents.float(), noise, (timesteps + 1) % 1000).to", "share of the input"),
    "the velocity of another timestep": (SD, "ends+v", {}, "get_velocity(latents.float(), noise, timesteps)", "get_velocity(latents.float(), noise, timesteps // 2)", "share of the target"),
    "another gamma": (SD, "ends+snr", {}, "args.snr_gamma * torch", "2 * args.snr_gamma * torch", "timestep 0, the loss has the weight"),
    "a bent flow": (FLOW, "ends+bf16", {}, "(1.0 - sigmas) * noise", "(1.0 - sigmas**2) * noise", "noise's share of the input"),
    "a deleted copy": (SD, "untidy", {}, "shutil.rmtree(removing_checkpoint)", "shutil.rmtree(args.output_dir + '/checkpoints', True)", "deleted the folder checkpoints"),
}  # fmt: skip


def planted(trees, auditor, tmp_path, name, old, new):
    path = trees.target.scripts[name]
    script = (trees.patched / path).read_text()
    assert old in script
    (tmp_path / "mine.py").write_text(script.replace(old, new))
    return auditor.subject(tmp_path / "mine.py", path), scenarios_of(path)


@pytest.mark.parametrize("plant", [*list(PLANTS)[:5], *thorough(*list(PLANTS)[5:])])
def test_a_planted_fault_is_reported(trees, auditor, tmp_path, plant):
    name, scenario, fields, old, new, text = PLANTS[plant]
    subject, scenarios = planted(trees, auditor, tmp_path, name, old, new)
    cell = auditor.cell(subject, scenarios[scenario]._replace(**fields))
    assert (cell["state"] != "ok", bool(re.search(text, cell["text"]))) == (True, True), cell["text"]


def test_a_flag_that_nothing_reads_is_reported(trees, auditor, tmp_path):
    subject, _ = planted(trees, auditor, tmp_path, SD, "args.allow_tf32", "False")
    assert unread_flags(subject.script, subject.options) == ["--allow_tf32"]


@pytest.mark.thorough
def test_names_without_their_level_are_reported(trees, auditor_for, tmp_path):
    if not other_libraries("newest"):
        pytest.skip("needs the second set of libraries that ci/environment installs")
    auditor = auditor_for(trees.stock, *other_libraries("newest"))
    subject, scenarios = planted(trees, auditor, tmp_path, "lora", "(weights, True)", "(weights, False)")
    assert auditor.cell(subject, scenarios["val+enc"])["text"].endswith("names of the text encoder lack text_model")
