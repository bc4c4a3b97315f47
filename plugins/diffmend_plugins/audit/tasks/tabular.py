"""The scripts that read a table of images with captions and perhaps source images, or else a plain folder of images."""

from __future__ import annotations

import math
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import ENCODER, WEIGHTING, Scenario, job, resumed, validating
from diffmend_plugins.audit.tasks import given_among, images_for_full_batches
from diffmend_plugins.tracer.data import TOKEN, TracerData
from diffmend_plugins.tracer.rows import NO_TEXT
from diffmend_plugins.tracer.run_log import CACHED, OTHER_VAE, OWN_OUTPUT, REPLACED, VELOCITY, Run

_SIZE = 32
_SOURCES = ("--conditioning_image_column", "--original_image_column")
_CAPTIONS = ("--caption_column", "--edit_prompt_column")
VALIDATION = "--validation_prompt"  # as a switch, it stands for whichever of the next two the script has
_PROMPTS = ("--validation_prompt", "--validation_prompts")
_DROPOUT = {"--proportion_empty_prompts": 0.5, "--conditioning_dropout_prob": 0.25}
_CONDITIONING_DROPOUT, _V_PREDICTION = "--conditioning_dropout_prob=0.25", "--prediction_type=v_prediction"


class Tabular:
    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        for switch in scenario.run.switches if scenario.run else ():
            spellings = _PROMPTS if switch == VALIDATION else [shared.flag_of(switch)]
            if not any(flag in options for flag in spellings):
                return False
        if (scenario.flaw == "caption" or scenario.caption_column != "text") and not _has_captions(options):
            return False
        return not scenario.sources or any(flag in options for flag in _SOURCES)

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data = _data_for(folder, scenario.images, options)
        data = replace(data, caption_column=scenario.caption_column, formats=scenario.formats, flaw=scenario.flaw)
        if scenario.run and scenario.run.compares:
            return replace(data, striped_height=_SIZE + 16 if scenario.run.compares == "crops" else _SIZE)
        return data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        steps_per_epoch = math.ceil(scenario.images / (scenario.batch * scenario.ranks * scenario.accumulation))
        values = {
            **_data_flags(data, options),
            **scenario.any_of,
            "--train_batch_size": scenario.batch,
            "--gradient_accumulation_steps": scenario.accumulation,
            "--lr_warmup_steps": 0,
            "--dataloader_num_workers": 0,
        }
        if scenario.seeded:
            values["--seed"] = 42
        # The scripts for a plain folder stop by steps alone.
        if _is_plain_folder(options) or (run and not scenario.by_epochs):
            values["--max_train_steps"] = scenario.epochs * steps_per_epoch
        if not run:
            return [*shared.words_of(values, options), *scenario.switches]
        values.update(_job_values(scenario, run))
        if VALIDATION in run.switches:
            values.update(_validation_values(scenario, data, options, steps_per_epoch))
        switches = [switch for switch in run.switches if switch != VALIDATION]
        return [*shared.words_of(values, options), *switches]


def _job_values(scenario: Scenario, run: Run) -> dict[str, object]:
    return {
        "--num_train_epochs": scenario.epochs,
        "--lr_scheduler": "constant" if run.compares else "linear",
        "--lr_warmup_steps": 2 if scenario.epochs > 2 else 0,
        "--learning_rate": 0 if run.compares else 0.01,  # high enough that every step shows
        "--checkpointing_steps": scenario.stop or 100,
        "--checkpoints_total_limit": 100,
    }


def _validation_values(
    scenario: Scenario, data: TracerData, options: Collection[str], steps_per_epoch: int
) -> dict[str, object]:
    prompt_flag = next(flag for flag in _PROMPTS if flag in options)
    values = {prompt_flag: f"{TOKEN} toy", **_validation_images(data), "--num_validation_images": 1}
    if scenario.by_epochs or "--validation_steps" not in options:
        values["--validation_epochs"] = 1
    else:
        values["--validation_steps"] = steps_per_epoch
    return values


def _is_plain_folder(options: Collection[str]) -> bool:
    return "--placeholder_token" in options


def _has_captions(options: Collection[str]) -> bool:
    return any(flag in options for flag in _CAPTIONS)


def _data_for(folder: Path, images: int, options: Collection[str]) -> TracerData:
    data = TracerData(folder, images, instance_prompt=TOKEN, size=_SIZE)
    if _is_plain_folder(options):
        return data
    if not _has_captions(options):
        return replace(data, instance_prompt=NO_TEXT)
    has_sources = any(flag in options for flag in _SOURCES)
    return replace(data, captions="uneven", sources="dark" if has_sources else "")


def _data_flags(data: TracerData, options: Collection[str]) -> dict[str, object]:
    """Return the flags that tell a script of this data."""
    folder_flag = "--train_data_dir" if _is_plain_folder(options) else "--dataset_name"
    flags = {
        folder_flag: data.instance_folder,
        "--cache_dir": data.folder / "cache",
        "--resolution": data.size,
        "--repeats": 1,
        "--placeholder_token": TOKEN,
        "--initializer_token": "a",
        **dict.fromkeys(("--image_column", "--edited_image_column"), "image"),
        **dict.fromkeys(_CAPTIONS, data.caption_column),
        **dict.fromkeys(_SOURCES, "source"),
    }
    return {flag: value for flag, value in flags.items() if flag in options}


def _validation_images(data: TracerData) -> dict[str, object]:
    return dict.fromkeys(("--validation_image", "--val_image_url", "--val_image_url_or_path"), data.validation_image)


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    """The images fill their batches, so that no fault is our data's."""
    batch = min(int(values.get("--train_batch_size", 1)), 4)
    data = _data_for(folder, images_for_full_batches(batch, ranks), values)
    flags = given_among({**_validation_images(data), "--dataloader_num_workers": 1}, values)
    flags.update(_data_flags(data, values))
    flags["--train_batch_size"] = batch
    if _is_plain_folder(values):
        flags["--max_train_steps"] = shared.EPOCHS * data.instance_images // (batch * ranks)
    elif values.get("--train_data_dir") and not values["--dataset_name"]:
        flags["--train_data_dir"] = flags.pop("--dataset_name")
    return data, flags


def readme(command: str, launcher_precision: str = "") -> dict[str, Scenario]:
    """Return a job with the flags of a README's command, without its paths, sizes, lengths and services."""
    switches = shlex.split(command)
    if "--lr_scheduler" not in command:
        switches.insert(0, "--lr_scheduler=constant")
    is_half = "16" in launcher_precision or "--mixed_precision" in command
    run = Run(tuple(switches), launcher_precision=launcher_precision, reads_output=not is_half)
    return shared.for_task(TASK, [job("readme", "the command of the script's README", run, images=4, accumulation=4)])


def _accumulating(scenario: Scenario) -> Scenario:
    """These scripts validate by steps, so an epoch gets three batches in two steps."""
    return scenario._replace(images=3, accumulation=2)


def _compared(name: str, about: str, *switches: str, base: str = "", **settings: Any) -> Scenario:
    return job(name, about, Run(switches, compares="inference", base=base), images=1, epochs=3, **settings)


TASK = Tabular()
_VALID, _VALID_ENCODER, _VALID_FP16 = map(_accumulating, shared.validation_jobs(VALIDATION))
_STEPS = [
    shared.PLAIN,
    shared.FEW,
    shared.TRAINED_ENCODER,
    Scenario("weight", "uneven loss weights", any_of=WEIGHTING),
    Scenario("dropout", "half of the captions are dropped", batch=4, images=8, any_of=_DROPOUT),
    shared.TWO_RANKS,
    shared.TWO_RANKS_ENCODER,
    shared.TWO_RANKS._replace(
        name="r+samples",
        about="two ranks with --max_train_samples, without a seed",
        images=8,
        switches=("--max_train_samples=8",),
    ),
]
_JOBS = [
    shared.RESUME,
    shared.RESUME_BY_PATH,
    resumed("res+enc", "resumed with a trained text encoder", ENCODER),
    resumed("res+ema", "resumed with an average of the weights", "--use_ema"),
    resumed("res+drop", "resumed with conditioning dropout", _CONDITIONING_DROPOUT),
    resumed("res+norm", "resumed with trained norms", "--train_norm_layers"),
    shared.RESUME_TWO_RANKS._replace(by_epochs=True),
    shared.RESUME_ADAM8,
    _VALID,
    _VALID_ENCODER,
    _accumulating(validating("val+drop", "validation with conditioning dropout", VALIDATION, _CONDITIONING_DROPOUT)),
    _accumulating(validating("val+v", "validation with --prediction_type v_prediction", VALIDATION, _V_PREDICTION)),
    _VALID._replace(
        name="epochs",
        about="--validation_epochs beside --validation_steps",
        by_epochs=True,
        needs=("--validation_epochs", "--validation_steps"),
    ),
    _VALID_FP16,
    shared.LAUNCHER_FP16,
    job("upcast", "a VAE in float32 beside bfloat16", Run(("--upcast_vae", "--mixed_precision=bf16"))),
    job("vae16", "a VAE in bfloat16", Run(("--vae_precision=bf16",))),
    job(
        "folder",
        "stray files among the images",
        Run(like="clean folders", strays=True),
        Run(),
        lacks=("--dataset_name",),
    ),
    job("column", "a caption column of another name", Run(), needs=("--dataset_name",), caption_column="words"),
    *shared.ADAPTERS,
    shared.TINY_NORM,
    shared.SAME_SEED,
    job(
        "stale",
        "one command twice, with another model at its path the second time",
        Run(like="a run without a cache", base=REPLACED),
        Run(),
        needs=("--cache_dir",),
    ),
    job("again", "its own output as the base", Run(base=OWN_OUTPUT), Run(), needs=("--use_ema",)),
    job("norms", "trained norms, and what is saved", Run(("--train_norm_layers",), reads_output=True)),
    job("blocks", "--only_target_transformer_blocks", Run(("--only_target_transformer_blocks",), reads_output=True)),
    shared.INFERENCE,
    _compared("infer+v", "training and its pipeline, with --prediction_type v_prediction", _V_PREDICTION),
    shared.INFERENCE._replace(
        name="sample",
        about="--prediction_type sample, or its refusal",
        run=Run(("--prediction_type=sample",), compares="inference", may_refuse="prediction type"),
        reference=Run(compares="inference"),
    ),
    _compared(
        "v-base",
        "training and its pipeline, on a model that predicts the velocity",
        base=VELOCITY,
        lacks=("--weighting_scheme",),  # which only flow matching has
    ),
    _compared(
        "vae",
        "training and its pipeline, with another VAE",
        base=OTHER_VAE,
        needs=("--pretrained_vae_model_name_or_path",),
    ),
    shared.CENTRE_CROP,
    shared.RANDOM_CROP._replace(epochs=4),
    job(
        "cached",
        "one command twice, so that it finds its cache",
        Run(like="the first run", base=CACHED),
        Run(),
        needs=("--cache_dir",),
    ),
    shared.FORMATS,
    shared.validation_picture(VALIDATION),
    job(
        "no-caption",
        "a row without a caption, or a refusal that names its file",
        Run(may_refuse="instance1.png"),
        needs=("--dataset_name",),
        flaw="caption",
    ),
    job(
        "file-names",
        "control images that are given as text, or a refusal that says how to name their column",
        Run(may_refuse="source_file_name"),
        needs=("--conditioning_image_column",),
        lacks=("--jsonl_for_train",),  # whose scripts open them from the current folder
        flaw="names",
    ),
    shared.UNTIDY,
    *shared.ARITHMETIC,
    resumed("adafactor", "resumed with Adafactor", "--use_adafactor"),
    *shared.service_jobs(VALIDATION),
    shared.each_flag(VALIDATION),
    *shared.deepspeed_jobs(VALIDATION),
]
SCENARIOS = shared.for_task(TASK, _STEPS + _JOBS)
