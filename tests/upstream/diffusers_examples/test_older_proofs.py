"""Faults that upstream has mended, and old copies still have. Each is shown on a release that has it, with its own `src`."""

import json
import math
import re
import shutil

import pytest
import torch

from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.upstream.diffusers_examples import details_forked, older_forked
from tests.upstream.diffusers_examples.asserts import fails
from tests.upstream.diffusers_examples.releases import RELEASES

pytestmark = pytest.mark.target("diffusers", slow=True)
ONE_IMAGE = {"images": 1, "batch": 1}
# `verify` also runs these proofs on newer code that does not need the patch. There `behind` must mend the scenario's other faults.
WHOLE_BUCKETS = ["leftover-images", "short-buckets", "class-images", "split-weights", "repeat-once", "prompt-rows"]


def at(release):
    return pytest.mark.at_commit(*RELEASES[release])


@pytest.fixture
def subject(auditor, tree, script):
    return lambda: auditor.subject(tree / script)


@pytest.fixture
def assert_ok(auditor, subject):
    def check(name, **changes):
        assert (text := auditor.cell(subject(), SCENARIOS[name]._replace(**changes))["text"]) == "ok", text

    return check


@pytest.fixture
def run_job(auditor, subject):
    def run(job, scenario, *more):
        with auditor.prepared(subject(), scenario, epochs=1) as (_, flags, _):
            arguments = (str(subject().script), [*flags, *more], auditor.scratch)
            return auditor.server.run(job, *arguments, folder=auditor.scratch)[0]

    return run


def edited_model(subject, folder, **vae_settings):
    shutil.copytree(subject.model, folder)
    config = folder / "vae/config.json"
    config.write_text(json.dumps({**json.loads(config.read_text()), **vae_settings}))
    return "--pretrained_model_name_or_path", folder


@at("v0.21.0")
@pytest.mark.scripts("lora_sdxl")
@fails("crash.*Expected to have finished reduction")
def test_two_ranks_train_the_text_encoders(assert_ok):
    """Two ranks share out the images, each with its own prompt."""
    assert_ok("r+enc")


@at("v0.24.0")
@pytest.mark.scripts("sdxl_advanced")
@fails("cannot import name 'text_encoder_lora_state_dict'", "Unfit")
def test_the_text_encoders_lora_is_saved(auditor, subject):
    """The output has the LoRA weights of both text encoders, as they were trained."""
    scenario = SCENARIOS["enc"]._replace(images=4)
    still = scenario._replace(switches=(*scenario.switches, "--text_encoder_lr=0"))
    trained, untrained = (auditor.weights(subject(), each) for each in (scenario, still))
    changed = {key.split()[1].partition(".")[0] for key in trained if trained[key] != untrained[key]}
    assert "text_encoder_2" in changed  # the first one's only layer is the one that SDXL skips
    assert any(" text_encoder." in key for key in trained)


@at("v0.24.0")
@pytest.mark.scripts("sdxl_advanced")
@fails("the output has no tokens", behind=["first-lines", "embedding-path"])
def test_the_tokens_are_saved_without_a_push(auditor, subject):
    """The output has the new tokens of both text encoders, as they were trained."""
    scenario = SCENARIOS["ti+p"]._replace(batch=1, prior=False)
    still = scenario._replace(switches=(*scenario.switches, "--text_encoder_lr=0"))
    trained, untrained = (auditor.weights(subject(), each) for each in (scenario, still))
    tokens = [key for key in trained if re.match(r"(embeddings|\w+_emb)\.safetensors", key)]
    assert len(tokens) == 2, "the output has no tokens"
    assert any(trained[key] != untrained[key] for key in tokens)


@at("v0.27.0")
@pytest.mark.scripts("sd15_advanced")
@fails("unexpected keyword argument 'type'", "Unfit")
def test_a_switch_takes_no_type(assert_ok):
    """The script starts, and trains each image on its prompt."""
    assert_ok("plain")


@at("v0.29.0")
@pytest.mark.scripts("sd15_advanced")
@fails("crash.*'pipeline'")
def test_an_epoch_needs_no_validation(assert_ok):
    """Two epochs train each image on its prompt."""
    assert_ok("plain")


@at("v0.29.0")
@pytest.mark.scripts("lora_sd3")
@fails("shifted by 0.00")
def test_latents_are_shifted(subject, run_job, tmp_path):
    """A latent loses the VAE's shift and then gets its scale, the reverse of what the pipeline does."""
    model = edited_model(subject(), tmp_path / "model", scaling_factor=1.5, shift_factor=0.25)
    scale, shift = run_job(older_forked.scale_and_shift, SCENARIOS["plain"]._replace(**ONE_IMAGE), *model)
    assert (scale, shift) == pytest.approx((1.5, 0.25), abs=1e-3), f"shifted by {abs(shift):.2f}"


@at("v0.29.0")
@pytest.mark.scripts("lora_sd3")
@fails("crash.*must match the size")
def test_timesteps_follow_the_scheme(subject, assert_ok, run_job):
    """Timesteps have the density of the SD3 paper, and every row the same weight."""
    places = {"logit_normal": 1 / (1 + math.e), "mode": 0.75 - 2 * (math.cos(math.pi / 8) ** 2 - 0.75)}
    for scheme, place in places.items():
        assert_ok("plain", switches=(f"--weighting_scheme={scheme}",))
        flags = ["--weighting_scheme", scheme, "--logit_mean=-1", "--logit_std=1e-6", "--mode_scale=2"]
        shift = json.loads((subject().model / "scheduler/scheduler_config.json").read_text())["shift"]
        level = 1000 * shift * (1 - place) / (1 + (shift - 1) * (1 - place))
        assert run_job(older_forked.timesteps, SCENARIOS["plain"], *flags) == pytest.approx([level] * 5, abs=3)


@at("v0.30.0")
@pytest.mark.scripts("lora_sd3")
@fails("crash.*UnboundLocalError.*'text_encoders'")
def test_captions_find_their_encoders(assert_ok):
    """Each image is trained on its own caption, and a run with one prompt still works."""
    assert_ok("captions")
    assert_ok("plain")


@at("v0.36.0")
@pytest.mark.scripts("sdxl_advanced")
@fails("'vae'", "UnboundLocalError", at="main", left_out=("UnboundLocalError", "'vae'"))
def test_a_cached_run_does_without_its_vae(subject, run_job, tmp_path):
    """A cached latent gets the VAE's scale."""
    model = edited_model(subject(), tmp_path / "model", scaling_factor=0.75)
    scenario = SCENARIOS["cache"]._replace(**ONE_IMAGE)
    assert run_job(older_forked.scale_and_shift, scenario, *model) == pytest.approx((0.75, 0), abs=1e-3)


@at("v0.36.0")
@pytest.mark.scripts("lora_flux2")
@pytest.mark.with_patches("repeat-once")
@fails("crash.*stack expects each tensor to be equal size", behind=WHOLE_BUCKETS)
def test_class_images_take_their_rows_shape(assert_ok):
    """Wide and square images are all used beside class images, each with its own prompt."""
    assert_ok("buckets")


@at("v0.36.0")
@pytest.mark.scripts("flux2_img2img")
@fails(
    "crash.*has no attribute 'image_processor'",
    behind=["leftover-images", "caption-cache", "latent-cache", "source-range"],
)
def test_the_first_image_to_image_script_trains(assert_ok):
    """Each image meets its own caption and source image, also from the cache."""
    assert_ok("plain")
    assert_ok("source")


@at("v0.36.0")
@pytest.mark.scripts("qwen_image")
@fails("padding changes [1-4] of 4 rows", behind=["caption-masks", "caption-cache", "latent-cache"])
def test_no_row_sees_padding(run_job):
    """Each row's prediction is the one that it has alone."""
    changed = run_job(older_forked.rows_that_padding_changes, SCENARIOS["captions"]._replace(images=4))
    assert changed == [False] * 4, f"padding changes {sum(changed)} of {len(changed)} rows"
    single_rows = SCENARIOS["captions"]._replace(batch=1, images=2)
    with_masks = run_job(details_forked.saved_weights, single_rows)
    without_masks = run_job(details_forked.saved_without_masks, single_rows)
    assert without_masks == with_masks != {}


@at("v0.37.0")
@pytest.mark.thorough
@pytest.mark.scripts("klein")
@fails(
    "crash.*'DistributedDataParallel' object has no attribute 'config'",
    behind=["caption-cache", "latent-cache", "rank-shuffle"],
)
def test_the_guidance_setting_is_read_on_two_ranks(assert_ok):
    """Two ranks share out the images, each with its own caption."""
    assert_ok("ranks", seeded=True)


@at("v0.31.0")
@pytest.mark.thorough
@pytest.mark.parametrize("name", ["lora_flux", "lora_sdxl"])
def test_encoders_that_are_loaded_for_validation_are_in_half_precision(trees, auditor, name):
    """In float32, Flux's T5 would take 9 GiB more."""
    subject = auditor.subject(trees.patched / f"examples/dreambooth/train_dreambooth_{name}.py")
    with auditor.prepared(subject, SCENARIOS["plain"]._replace(**ONE_IMAGE), epochs=1) as (_, flags, _):
        flags += ["--mixed_precision=fp16", "--validation_prompt=a", "--num_validation_images=1"]
        arguments = (str(subject.script), flags, auditor.scratch)
        (seen,) = auditor.server.run(older_forked.dtypes_in_validation, *arguments, folder=auditor.scratch)
    assert seen == {torch.float16}
