"""Holds each patch's `When:` against what `audit` found, which `ci/census.py` keeps in `census.json`."""

import json
import re
from pathlib import Path

import pytest

from diffmend.scan import FileSet, scripts_in, values_of
from diffmend.system.launcher import Command
from diffmend.workspace import Tree
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from diffmend_plugins.tracer.run_log import DEEPSPEED, FSDP, VELOCITY, ZERO_SNR, ZERO_SNR_VELOCITY, Run
from tests.engine.project import diffmend
from tools.census_file import census

pytestmark = pytest.mark.target("diffusers", one_pin=True)
CENSUS = {name: script["stock"] for name, script in census()["scripts"].items() if script["part"] == "dreambooth"}
SEEN_BY_INFER_ALONE = ("special-tokens", "encoder-layers", "sana-instruction", "sequence-length")


def command_of(scenario, data, options):
    launcher, flags = ["torchrun", f"--nproc_per_node={scenario.ranks}"], scenario.flags(data, options)
    run = scenario.run
    if run and run.launcher_precision:
        launcher = ["accelerate", "launch", "--num_processes=1", f"--mixed_precision={run.launcher_precision}"]
    if run and run.engine == DEEPSPEED:
        launcher = ["ACCELERATE_USE_DEEPSPEED=true", *launcher]
    if run and run.resumes_at:
        flags += ["--resume_from_checkpoint", "/other/checkpoint-2" if run.by_path else "latest"]
    return launcher, list(map(str, ["--pretrained_model_name_or_path", "model", "--output_dir", "/out", *flags]))


def shared_facts_of(scenario):
    """What `scan` cannot know of a run of any task."""
    run = scenario.run or Run()
    return {
        "a picture has 16 bits, transparency, CMYK inks or an EXIF turn": scenario.formats,
        "the validation picture has 16 bits, transparency, CMYK inks or an EXIF turn": scenario.formats,
        "--output_dir holds what only looks like a checkpoint": run.untidy,
        "the base model predicts the velocity": run.base in (VELOCITY, ZERO_SNR_VELOCITY),
        "the base model predicts the noise, with zero terminal SNR": run.base == ZERO_SNR,
        "the run reaches --checkpointing_steps": bool(scenario.stop),
        "DeepSpeed's config has another number of accumulation steps than the flag": scenario.accumulation > 1,
        "DeepSpeed's config has no train_micro_batch_size_per_gpu": True,
        "transformers is 5.6 or later, here or where the LoRA is loaded or resumed": False,
        "it runs under FSDP": run.engine == FSDP,
        "wandb is not installed": "--report_to=wandb" not in run.switches,
    }


def facts_of_job(job, data):
    batches = job.images // job.ranks
    return {
        **facts_of(job, data),
        "a folder of images holds another file": job.run.strays,
        "the checkpoint lies outside --output_dir": job.run.by_path,
        "the checkpoint lies in the middle of an epoch": bool(job.stop % -(-batches // job.accumulation)),
        "an image is not square": job.run.compares == "crops",
        "there is just one image, which is not square": job.run.compares == "crops",
        "--text_encoder_out_layers is left at its default": True,
    }


def facts_of(scenario, data):
    """What `scan` cannot know of a run, and says "may" for."""
    rows = max(data.instance_images, data.class_images)
    buckets = [each for each in (data.wide_images, data.instance_images - data.wide_images) if each]
    return {
        **shared_facts_of(scenario),
        "do_edm_style_training": scenario.name == "edm",  # which a model with an EDM scheduler turns on too
        "there are more class than instance images": data.class_images > data.instance_images,
        "the class images have another size than the instance images": bool(data.class_height),
        "the VAE has force_upcast": scenario.name.startswith("fp16"),  # where the audit's overflows
        "class images have yet to be generated": False,
        "a folder of images holds another file": False,
        "an image is not square": bool(data.wide_images),
        "there is just one image, which is not square": False,
        "a source image has no pixel darker than mid-grey": data.sources == "bright",
        "a bucket has fewer images than a batch": min(buckets) < scenario.batch,
        "the images of a bucket do not divide into batches": any(each % scenario.batch for each in buckets),
        "the batches do not divide among the ranks": bool(-(-rows // scenario.batch) % scenario.ranks),
        "a batch has captions of one length": data.instance_images % scenario.batch == 1 or data.instance_images > 3,
    }


@pytest.mark.usefixtures("every_library")
@pytest.mark.parametrize("name", CENSUS)
def test_a_faulty_scenario_is_listed_and_a_sound_one_is_not(trees, name):
    stem = name if name == "train_dreambooth" else f"train_dreambooth_{name}"
    (path,) = [path for path in trees.target.paths if Path(path).stem == stem]
    files = {path: trees.stock / path}
    plan = FileSet(trees.target, Tree(trees.stock), files).plan()
    source = plan.files.get(path).base
    options = set(re.findall(r'add_argument\(\s*"(--\w+)"', source.text))
    assert set(CENSUS[name]) == {key for key in SCENARIOS if SCENARIOS[key].fits(options)}
    wrong = {}
    for key, mark in CENSUS[name].items():
        scenario = SCENARIOS[key]
        if scenario.each_flag:  # which is no one command
            continue
        data = scenario.data(Path("data"), options)
        launcher, flags = command_of(scenario, data, options)
        values = values_of(source, Command(launcher, None, flags))
        facts = facts_of_job(scenario, data) if scenario.is_job else facts_of(scenario, data)
        (script,) = scripts_in(plan, files, {**values, **facts})
        listed = {each.patch: each.certain for each in script.findings}
        for patch in () if key == "infer" else SEEN_BY_INFER_ALONE:
            listed.pop(patch, None)
        if not key.startswith("ends"):  # no other scenario measures the noise
            listed.pop("noise-precision", None)
        listed.pop("class-interpolation", None)  # a flat picture is the same, however it is resized
        listed.pop("lora-metadata", None)  # which takes a second peft to see
        if not scenario.is_job:  # only a job's checks see the clipping
            listed.pop("clip-trained", None)
        cures = [patch for patch in listed if listed[patch] and trees.target.patches[patch].cures_in(path, key)]
        if listed if mark == "ok" else not cures:
            wrong[key] = mark, listed
    assert wrong == {}


@pytest.mark.parametrize(
    ("script", "launcher", "patch", "is_certain"),
    [
        ("dreambooth/train_dreambooth_lora.py", "--mixed_precision=fp16", "launcher-fp16", True),
        ("dreambooth/train_dreambooth_lora.py", "--mixed_precision=fp16 --use_deepspeed", "launcher-fp16", False),
        ("controlnet/train_controlnet_sdxl.py", "--mixed_precision=bf16", "embedding-dtype", True),
        # Before release 21, pyarrow gives float16 back as such.
        ("controlnet/train_controlnet_sdxl.py", "--mixed_precision=fp16", "embedding-dtype", False),
    ],
)
def test_a_crash_that_depends_on_another_library_is_not_certain(trees, script, launcher, patch, is_certain):
    command = ["accelerate", "launch", *launcher.split(), trees.stock / "examples" / script]
    (scanned,) = json.loads(diffmend("scan", "--json", "--", *command).out)["scripts"]
    assert {each["patch"]: each["certain"] for each in scanned["findings"]}[patch] is is_certain
