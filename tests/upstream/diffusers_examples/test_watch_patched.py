"""`watch` finds faults of the stock scripts without knowing them, and none in the patched ones."""

import json
import shutil
from contextlib import suppress
from typing import NamedTuple

import pytest

from diffmend.watch import Logs, check_texts
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.forked import in_family
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tracer.run_log import Run
from tests.upstream.diffusers_examples import watch_forked
from tests.upstream.diffusers_examples.releases import RELEASES, other_libraries
from tools.census_file import census

pytestmark = pytest.mark.target("diffusers", one_pin=True)
SCRIPTS = {name: script["file"] for name, script in census()["scripts"].items()}


class Case(NamedTuple):
    check: str
    script: str
    scenario: str
    flags: str = ""
    release: str = ""
    ranks: int = 0


FOUND = {
    "prompt-order": Case("mispaired", "lora_sdxl", "prior2"),
    "latent-cache": Case("mispaired", "lora_flux", "cache"),
    "caption-cache": Case("mispaired", "lora_hidream", "captions"),
    "split-snr": Case("broadcast-loss", "lora_sdxl", "prior1", "--snr_gamma=5"),
    "split-weights": Case("broadcast-loss", "lora_sana", "weight1"),
    "clip-lora": Case("idle-clipping", "train_text_to_image_lora", "plain"),
    "clip-trained": Case("idle-clipping", "lora_flux", "enc+cap"),
    "frozen-unet": Case("not-stepped", "train_t2i_adapter_sdxl", "plain"),
    "rank-schedule": Case(
        "stalled-rate",
        "train_t2i_adapter_sdxl",
        "plain",
        "--lr_scheduler=linear --lr_warmup_steps=0 --max_train_steps=8",
        ranks=2,
    ),
    "validation-draws": Case("reseeded", "train_controlnet_sd3", "valid"),
    "control-conditioning": Case("pixel-range", "train_controlnet_sd3", "formats"),
    "validation-dtype": Case("cast-weights", "lora_flux", "fp16"),
    "inversion-vae": Case("not-finite", "textual_inversion_sdxl", "fp16"),
    "vae-shift": Case("latent-scale", "lora_sd3", "plain", "--pretrained_model_name_or_path={shifted}", "v0.29.0"),
    "ema-updates": Case("unsaved", "train_text_to_image_sdxl", "plain", "--use_ema", "v0.24.0"),
    "prepared-unet": Case(
        "drifting-ranks", "train_text_to_image_lora", "plain", "--num_validation_images=0", "v0.24.0", 2
    ),
}
QUICK = ("prompt-order", "frozen-unet")
QUIET_IN = ("plain", "cache", "prior2", "enc+cap", "valid", "ranks")


def with_a_shift(model, folder):
    if not folder.exists():
        shutil.copytree(model, folder)
        config = folder / "vae/config.json"
        config.write_text(json.dumps({**json.loads(config.read_text()), "shift_factor": 0.25}))
    return folder


@pytest.fixture
def watched(auditor, tmp_path_factory, tmp_path):
    def run(script, scenario, flags="", ranks=0, may_crash=False, auditor=auditor):
        subject, logs = auditor.subject(script), Logs(tmp_path_factory.mktemp("logs"))
        if "{shifted}" in flags:
            flags = flags.format(shifted=with_a_shift(subject.model, tmp_path / "model"))
        with auditor.prepared(subject, scenario, epochs=3) as (_, given, _), suppress(*[Failure] * may_crash):
            arguments = str(script), [*given, *flags.split()], tmp_path.parent, logs.folder, scenario.run or Run()
            call = in_family, subject.module, watch_forked.watched, *arguments
            auditor.server.run(*call, folder=tmp_path, ranks=ranks, on_device=not ranks)
        logs.read()
        assert [logs.state_of(name) for name in check_texts() if logs.state_of(name).state == "switched off"] == []
        return logs

    return run


def marks_of(patch):
    release = FOUND[patch].release
    marks = [pytest.mark.at_commit(*RELEASES[release])] if release else []
    return marks if patch in QUICK else [*marks, pytest.mark.thorough]


@pytest.mark.parametrize("patch", [pytest.param(patch, marks=marks_of(patch)) for patch in FOUND])
def test_a_known_fault_is_found_until_it_is_mended(watched, trees, patch):
    check, name, scenario, flags, _, ranks = FOUND[patch]
    path = SCRIPTS[name]
    stock = watched(trees.stock / path, scenarios_of(path)[scenario], flags, ranks, may_crash=True)
    assert {finding.file for finding in stock.findings if finding.check == check} == {str(trees.stock / path)}
    patched = watched(trees.patched / path, scenarios_of(path)[scenario], flags, ranks)
    assert (patched.findings, patched.state_of(check).state) == ([], "made")


@pytest.mark.thorough
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_patched_script_gets_no_finding(watched, auditor, trees, name):
    script, scenarios = trees.patched / SCRIPTS[name], scenarios_of(SCRIPTS[name])
    options = auditor.subject(script).options
    for scenario in (scenarios[each] for each in QUIET_IN if each in scenarios and scenarios[each].fits(options)):
        logs = watched(script, scenario, ranks=scenario.ranks * (scenario.ranks > 1))
        assert (scenario.name, logs.findings) == (scenario.name, [])
        assert logs.state_of("not-zeroed").state == "made"


def test_what_transformers_saves_is_seen(watched, trees):
    path = SCRIPTS["flux"]
    logs = watched(trees.patched / path, scenarios_of(path)["enc+cap"])
    assert (logs.findings, logs.state_of("unsaved").state) == ([], "made")


@pytest.mark.thorough
@pytest.mark.skipif(not other_libraries("deepspeed"), reason="needs deepspeed")
def test_under_deepspeed_it_says_what_it_cannot_check(watched, auditor_for, trees):
    path, auditor = SCRIPTS["lora"], auditor_for(trees.stock, *other_libraries("deepspeed"))
    logs = watched(trees.patched / path, scenarios_of(path)["deepspeed+r"], ranks=2, auditor=auditor)
    assert logs.findings == []
    assert logs.state_of("mispaired").state == logs.state_of("stalled-rate").state == "made"
    assert logs.state_of("drifting-ranks") == ("not made", "DeepSpeed shards the weights")
