"""Faults that upstream has mended, and old copies still have. Each is shown on a release that has it, with its own `src`."""

import json
import math
import re
import shutil

import pytest
import torch
from PIL import Image

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from diffmend_plugins.tracer.capture import pixels_of
from tests.upstream.diffusers_examples import details_forked, older_forked, runs_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails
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


@pytest.fixture
def runs(auditor, subject, script, tmp_path):
    """Starts the script on one image once for each text of further flags, all with one output folder and cache."""

    def run(job, *texts, scenario="plain", ranks=0, on_device=None):
        own, scenario = subject(), scenarios_of(script)[scenario]._replace(images=max(ranks, 1), batch=1)
        results = []
        with auditor.prepared(own, scenario, epochs=1) as (_, flags, _):
            flags += ["--cache_dir", tmp_path / "cache"] if "--cache_dir" in flags else []
            for text in texts:
                arguments = (str(own.script), [*flags, *text.split()], tmp_path.parent)
                seen = auditor.server.run(job, *arguments, folder=tmp_path, ranks=ranks, on_device=on_device)
                results += seen
        return results

    return run


def differing(one, other):
    """The names of the tensors that differ, or that just one side has."""
    assert one
    shared = one.keys() & other.keys()
    return [name for name in {**one, **other} if name not in shared or not one[name].equal(other[name])]


def assert_resumes(runs, flags="", **options):
    flags += " --max_train_steps=2 --checkpointing_steps=1 --learning_rate=0.01"
    unbroken, resumed = runs(runs_forked.saved, flags, f"{flags} --resume_from_checkpoint=checkpoint-1", **options)
    assert differing(unbroken, resumed) == [], "the resumed run has other weights"


def ramp(folder, width, height):
    """Saves a picture that gets lighter from left to right."""
    picture = Image.linear_gradient("L").rotate(90).resize((width, height)).convert("RGB")
    folder.mkdir()
    picture.save(folder / "ramp.png")
    return picture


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


@at("v0.24.0")
@pytest.mark.scripts("to_image_sdxl")
@fails("the base model is saved")
def test_the_average_follows_the_weights(runs):
    """After two steps, the saved UNet has 2/11 of the first step's weights and 9/11 of the second's."""
    ((steps, saved, places),) = runs(runs_forked.steps_and_saved_unet, "--use_ema --max_train_steps=2")
    start, first, _, second = steps
    assert not saved.equal(start), "the base model is saved"
    assert torch.allclose(saved, (2 * first + 9 * second) / 11, rtol=0, atol=1e-6)
    assert set(places) == {True}, "each step copies the UNet to the CPU"


@at("v0.24.0")
@pytest.mark.scripts("to_image_sdxl")
@fails("validation changes the weights")
def test_a_validation_of_the_average_changes_no_weight(runs):
    """The step after a validation starts from the weights that the step before it gave."""
    flags = "--use_ema --max_train_steps=2 --validation_prompt=a --num_validation_images=1 --validation_epochs=1"
    ((start, first, validated, _),) = runs(runs_forked.weights_around_steps, flags)
    assert not first.equal(start)
    assert validated.equal(first), "validation changes the weights"


@at("v0.24.0")
@pytest.mark.thorough
@pytest.mark.scripts("dreambooth_lora")
@pytest.mark.with_patches("first-lines")
@fails("the resumed run has other weights", behind=["first-lines"])
def test_a_lora_of_diffusers_own_layers_is_resumed(runs):
    """The UNet and the text encoders end with the unbroken run's weights, bit for bit."""
    assert_resumes(runs, "--train_text_encoder")


@at("v0.25.0")
@pytest.mark.thorough
@pytest.mark.scripts("dreambooth_lora")
@fails("the resumed run has other weights")
def test_a_lora_of_peft_is_resumed(runs):
    """The UNet and the text encoders end with the unbroken run's weights, bit for bit."""
    assert_resumes(runs, "--train_text_encoder")


@at("v0.20.0")
@pytest.mark.thorough
@pytest.mark.scripts("lora_sdxl")
@fails("the resumed run has other weights")
def test_the_first_hook_resumes_both_encoders(runs):
    """The UNet and the text encoders end with the unbroken run's weights, bit for bit."""
    assert_resumes(runs, "--train_text_encoder")


@at("v0.29.0")
@pytest.mark.thorough
@pytest.mark.scripts("lora_sd3")
@fails("the resumed run has other weights")
def test_the_transformers_lora_is_resumed(runs):
    """The run ends with the unbroken run's weights, bit for bit."""
    assert_resumes(runs)


@at("v0.24.0")
@pytest.mark.scripts("to_image_lora")
@fails("the resumed run has other weights")
def test_a_checkpoint_holds_the_lora(runs):
    """On a CPU, where the stock script runs at all, a resumed run ends with the unbroken run's weights."""
    assert_resumes(runs, "--num_validation_images=0", on_device=False)


@at("v0.24.0")
@pytest.mark.thorough
@pytest.mark.scripts("to_image_lora")
@fails("the ranks have other weights")
def test_two_ranks_train_one_lora(runs):
    """Both ranks end with the same weights, and the LoRA is trained on a GPU too."""
    first, second = runs(runs_forked.weights_around_steps, "--num_validation_images=0", ranks=2, on_device=False)
    assert first[-1].equal(second[-1]), "the ranks have other weights"
    (saved,) = runs(runs_forked.saved, "--num_validation_images=0")
    assert all(weight.any() for weight in saved.values())


@at("v0.24.0")
@pytest.mark.scripts("lora_sdxl")
@fails("told of column 30", behind=["told-crops"])
@pytest.mark.with_patches("told-crops")
def test_a_flipped_crop_is_told(runs, tmp_path):
    """The VAE gets the square of the mirrored picture that starts where SDXL is told."""
    mirrored = pixels_of(ramp(tmp_path / "wide", 48, 32)).flip(2)
    (tmp_path / "wide/metadata.jsonl").write_text('{"file_name": "ramp.png", "text": "a"}')
    (seen,) = runs(runs_forked.first_step, f"--random_flip --dataset_name={tmp_path}/wide")
    left = int(seen["sizes"][0][3])
    assert left <= 16, f"SDXL is told of column {left}"
    assert torch.allclose(seen["pixels"][0], mirrored[:, :, left : left + 32], atol=1e-3)


@at("v0.24.0")
@pytest.mark.thorough
@pytest.mark.scripts("to_image_sdxl")
@fails("the first run's caption")
def test_the_cache_of_latents_holds_no_old_captions(runs):
    """A second run that drops every caption gets other text embeddings than the first."""
    first, second = runs(runs_forked.first_step, "", "--proportion_empty_prompts=1")
    assert not first["texts"].equal(second["texts"]), "the second run gets the first run's caption"


@at("v0.29.0")
@pytest.mark.thorough
@pytest.mark.scripts("to_image_sdxl")
@fails("the first run's size")
def test_the_cache_of_latents_follows_the_resolution(runs):
    """A second run at twice the resolution gets latents that are twice as wide."""
    first, second = runs(runs_forked.first_step, "--resolution=32", "--resolution=64")
    assert second["latents"].shape[-1] == 2 * first["latents"].shape[-1], "the latents have the first run's size"


@at("v0.21.0")
@pytest.mark.scripts("dreambooth_lora")
@fails("the text encoders are not trained")
def test_a_checkpointed_encoder_is_trained(runs):
    """The text encoders' LoRA is that of a run without gradient checkpointing."""
    flags = "--train_text_encoder --max_train_steps=2"
    plain, checkpointed = runs(runs_forked.saved_like_transformers_4, flags, f"{flags} --gradient_checkpointing")
    ups = [name for name in plain if "text_encoder" in name and ".up." in name]
    assert any(checkpointed[name].any() for name in ups), "the text encoders are not trained"
    assert all(torch.allclose(checkpointed[name], plain[name], rtol=0, atol=1e-6) for name in ups)


@at("v0.21.0")
@pytest.mark.thorough
@pytest.mark.scripts("lora_sdxl")
@pytest.mark.with_patches("skipped-layer")
@fails("the text encoders are not trained", behind=["skipped-layer"])
def test_two_ranks_train_checkpointed_encoders(runs):
    """The text encoders' LoRA is trained, although the ranks look for weights without a gradient."""
    flags = "--train_text_encoder --max_train_steps=2 --gradient_checkpointing"
    saved, _ = runs(runs_forked.saved, flags, ranks=2)
    ups = [weight for name, weight in saved.items() if "text_encoder" in name and ".up." in name]
    assert any(up.any() for up in ups), "the text encoders are not trained"


@at("v0.31.0")
@pytest.mark.scripts("flux_advanced")
@fails("T5's tokens are not trained")
def test_the_tokens_of_t5_are_trained(runs):
    """T5's saved tokens differ from those of a run whose rate is 0."""
    flags = "--train_text_encoder_ti --enable_t5_ti --train_text_encoder_ti_frac=1 --instance_prompt=TOK"
    trained, still = runs(runs_forked.saved, f"{flags} --text_encoder_lr=0.01", f"{flags} --text_encoder_lr=0")
    assert any(name.endswith(": t5") for name in differing(trained, still)), "T5's tokens are not trained"


@at("v0.20.0")
@pytest.mark.scripts("dreambooth_lora")
@fails("the class image has another prompt")
def test_the_class_prompt_is_encoded_ahead(runs):
    """Both rows get the embeddings that they get when each step encodes their prompts."""
    live, ahead = runs(runs_forked.first_step, "", "--pre_compute_text_embeddings", scenario="prior1")
    assert torch.allclose(live["texts"], ahead["texts"], atol=1e-5), "the class image has another prompt"


@at("v0.39.0")
@pytest.mark.thorough
@pytest.mark.scripts("lora_flux2")
@fails("the picture is squashed")
def test_a_picture_keeps_its_shape_in_its_bucket(cell):
    """The model gets a square of a tall picture and of its source, and with --center_crop the middle one."""
    assert_no(cell("crop"), "wrong_crop")
    assert_no(cell("centre"), "wrong_crop")


@at("v0.39.0")
@pytest.mark.thorough
@pytest.mark.scripts("kontext")
@fails("the class image is squashed")
def test_a_class_image_keeps_its_shape(runs, tmp_path):
    """The model gets the middle square of a wide class image."""
    whole = pixels_of(ramp(tmp_path / "wide", 48, 16))
    flags = f"--center_crop --class_data_dir={tmp_path}/wide --num_class_images=1"
    (pixels,) = runs(runs_forked.first_pixels, flags, scenario="prior1")
    assert torch.allclose(pixels[1], whole[:, :, 16:32], atol=0.01), "the class image is squashed"


@at("v0.26.0")
@pytest.mark.thorough
@pytest.mark.scripts("inversion_sdxl")
@fails("a fragment")
def test_a_large_picture_is_resized_before_its_crop(runs, tmp_path):
    """The model gets the whole of a square picture that is four times too large, flipped or not."""
    whole = pixels_of(ramp(tmp_path / "large", 128, 128).resize((32, 32)))
    (pixels,) = runs(runs_forked.first_pixels, f"--center_crop --train_data_dir={tmp_path}/large")
    assert any(torch.allclose(pixels[0], each, atol=0.02) for each in (whole, whole.flip(2))), "it is a fragment"


@pytest.mark.thorough
@pytest.mark.parametrize("release", ["v0.25.0", "v0.26.0"], indirect=True)
def test_a_validation_picture_is_still_downloaded(release, auditor_for, tmp_path):
    """`load_image` takes a function that converts the picture only from 0.26 on."""
    trees, script = release("common"), "examples/instruct_pix2pix/train_instruct_pix2pix_sdxl.py"
    auditor = auditor_for(trees.stock)
    subject = auditor.subject(trees.patched / script)
    assert "as_shown(Image.open(image_url_or_path))" in subject.script.read_text("utf-8")
    with auditor.prepared(subject, scenarios_of(script)["valid"], epochs=1) as (_, flags, _):
        arguments = (str(subject.script), flags, tmp_path.parent)
        assert auditor.server.run(details_forked.grey_from_an_address, *arguments, folder=tmp_path) == [0]
