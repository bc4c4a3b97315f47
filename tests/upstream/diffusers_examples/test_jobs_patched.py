"""Whole jobs on the patched scripts: what the proofs leave out, and a planted fault for each of the watcher's checks."""

import re

import pytest

from diffmend.planning import Selection
from diffmend_plugins.audit.runs import Runs
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.upstream.diffusers_examples.test_dreambooth_patched import path
from tests.upstream.diffusers_examples.test_job_proofs import PRODIGY, moving_groups
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
SAVE = "get_peft_model_state_dict(transformer)\n"
PLANTS = {
    "other tensors": ("lora_lumina2", "valid", SAVE, f"{SAVE}        transformer_lora_layers = {{key: 2 * each for key, each in transformer_lora_layers.items()}}\n", "tensors are not in the output"),
    "another scale": ("lora_lumina2", "valid", SAVE, f"{SAVE}        transformer.set_adapters('default', 2)\n", "predicts otherwise"),
    "no shared gradient": ("lora_lumina2", "res+r", "model_pred = transformer(", "model_pred = unwrap_model(transformer)(", "another gradient on each rank"),
    "an alpha that is not saved": ("lora_lumina2", "rank", "lora_alpha=args.rank", "lora_alpha=8", "at 0.25 times its trained strength"),
    "an untrained model": ("lora_lumina2", "valid", "transformer=accelerator.unwrap_model(transformer),", "", "without the trained weights"),
    "a new seed": ("lora_lumina2", "valid", "    pipeline.set_progress_bar_config(disable=True)\n\n", "    set_seed(0)\n", "step 3 on.*does not validate"),
    "a skipped epoch": ("lora_lumina2", "valid", "epoch % args.validation_epochs == 0", "epoch", "no picture is drawn after step 2"),
    "no warning": ("lora_lumina2", "folder", "if skipped:", "if False:", "ignored without a warning"),
    "two steps of the schedule": ("lora_lumina2", "launch16", "lr_scheduler.step()", "lr_scheduler.step(); lr_scheduler.step()", "step 2 of 4 runs at 0.50"),
    "no clipping": ("lora_flux", "res+enc", ", args.max_grad_norm)", ", 100)", "times --max_grad_norm"),
    "no gradient": ("lora_lumina2", "launch16", "optimizer.step()", "optimizer.zero_grad(); optimizer.step()", "no step moves"),
    "a lost optimizer": ("lora_lumina2", "adam8", "initial_global_step = global_step", "initial_global_step = global_step; optimizer.state.clear()", "never stopped"),
    "another crop": ("lora_sdxl", "folder", "= (top, left)", "= (left, top)", "2 rows are told another"),
}  # fmt: skip


@pytest.mark.parametrize("plant", [*list(PLANTS)[:5], *thorough(*list(PLANTS)[5:])])
def test_a_planted_fault_is_reported(trees, auditor, tmp_path, plant):
    name, scenario, old, new, text = PLANTS[plant]
    script = (trees.patched / path(name)).read_text()
    assert old in script
    (tmp_path / "mine.py").write_text(script.replace(old, new))
    cell = auditor.cell(auditor.subject(tmp_path / "mine.py", path(name)), SCENARIOS[scenario])
    assert (cell["state"], bool(re.search(text, cell["text"]))) == ("fault", True), cell["text"]


@pytest.mark.parametrize(
    ("name", "ranks", "workers"),
    [("lora_lumina2", 2, 0), *thorough(("lora_lumina2", 1, 2), ("lora_sdxl", 1, 0), ("lora_z_image", 2, 1))],
)
def test_random_crops_are_resumed_too(trees, auditor, name, ranks, workers):
    """Class images are cropped as they are loaded, one batch ahead."""
    job, switches = SCENARIOS["resume"], (f"--dataloader_num_workers={workers}",)
    runs = {"run": job.run._replace(switches=switches), "reference": job.reference._replace(switches=switches)}
    job = job._replace(prior=True, ranks=ranks, images=4 * ranks, **runs)
    assert auditor.cell(auditor.subject(trees.patched / path(name)), job)["text"] == "ok"


@pytest.mark.parametrize("name", ["lora_flux_advanced", *thorough("lora_flux2", "lora_sdxl_advanced", "flux")])
def test_a_run_that_never_stops_keeps_its_weights(trees, auditor, name):
    job = SCENARIOS["resume"]
    job = job._replace(run=job.reference, reference=None)
    stock, patched = (
        auditor.watched(auditor.subject(tree / path(name)), job, Runs(auditor.scratch)).ranks[0]
        for tree in (trees.stock, trees.with_just(["resume-position"]))
    )
    assert (patched.steps, patched.saved) == (stock.steps, stock.saved)


STOPPED = {
    "the gradient scaler": ("lora_sdxl_advanced", 1, [*PRODIGY, "--mixed_precision=fp16"], [0, 1, 2], [0]),
    "two ranks": ("lora_sd15_advanced", 2, PRODIGY, [0, 1], [0]),
    "weight decay": ("lora_sd15_advanced", 1, [*PRODIGY, "--adam_weight_decay_text_encoder=0.5"], [0, 1], [0]),
    "8-bit Adam": ("lora_sd15_advanced", 1, ["--use_8bit_adam"], [0, 1], [0]),
    "T5's tokens": ("lora_flux_advanced", 1, [*PRODIGY, "--enable_t5_ti"], [0, 1, 2], [0]),
}  # fmt: skip


@pytest.mark.parametrize("case", thorough(*STOPPED))
def test_stopped_tokens_rest(trees, auditor, tmp_path, case):
    name, ranks, flags, first_half, second_half = STOPPED[case]
    moved = moving_groups(
        auditor, trees.patched / path(name), tmp_path, "--train_text_encoder_ti_frac=0.5", *flags, ranks=ranks
    )
    assert moved == [first_half, first_half, second_half, second_half]


@pytest.mark.parametrize("name", thorough("lora_sdxl_advanced", "lora_flux_advanced"))
def test_adamw_trains_as_it_did_after_the_encoder_stops(trees, auditor, name):
    """With accumulation, and a gradient that is clipped."""
    job = SCENARIOS["res+enc"]
    job = job._replace(run=job.reference, reference=None)
    stock, patched = (
        auditor.watched(auditor.subject(tree / path(name)), job, Runs(auditor.scratch)).ranks[0]
        for tree in (trees.stock, trees.with_just(["encoder-pivot"]))
    )
    assert [step.weights for step in patched.steps] == [step.weights for step in stock.steps]


@pytest.mark.parametrize(
    ("crash", "name", "silent"),
    [
        ("launcher-fp16", "lora_ideogram4", "validation-dtype"),
        ("launcher-fp16", "lora_sd15_advanced", "token-dtype"),
        ("resume-encoders", "lora_sd3", "resume-position"),
        ("stray-files", "lora_sdxl", "caption-column"),
    ],
)
def test_a_crash_is_not_mended_without_the_silent_fault_behind_it(trees, crash, name, silent):
    assert path(name) in Selection(only=[crash]).to_apply(trees.target)[silent]
