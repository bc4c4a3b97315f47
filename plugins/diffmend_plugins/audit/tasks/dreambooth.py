"""The DreamBooth scripts, which teach a model one subject from a folder of images, perhaps beside class images."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import (
    ADAM8,
    ENCODER,
    FP16,
    PRODIGY,
    WEIGHTING,
    Scenario,
    job,
    resumed,
    validating,
)
from diffmend_plugins.audit.tasks import given_among, images_for_full_batches
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run

PRIOR_LOSS_WEIGHT = 0.3
_SIZE = 16
_PRIOR, _INVERSION, _CACHE = "--with_prior_preservation", "--train_text_encoder_ti", "--cache_latents"
_VALIDATION, _FINAL = "--validation_prompt=TOK toy", "--final_validation_prompt=TOK toy"
_COLUMN, _CENTRED, _DROPOUT = "--caption_column=text", "--center_crop", "--lora_dropout=0.5"


class DreamBooth:
    tells_encoders_by_width = True

    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        needs = [shared.flag_of(switch) for switch in scenario.run.switches] if scenario.run else []
        if scenario.prior:
            needs.append(_PRIOR)
        if scenario.captions:
            needs.append("--caption_column")
        if scenario.rare_shape:
            needs.append("--aspect_ratio_buckets")
        if scenario.sources:
            needs.append("--cond_image_column")
        if _is_about_column(scenario.run) and _needs_sources(options):
            return False  # such a script cannot read the plain folder that this job is about
        return shared.has_all(needs, options)

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        sources = scenario.sources or ("dark" if _needs_sources(options) else "")
        has_captions = scenario.captions or sources or (scenario.cached and "--caption_column" in options)
        has_class_images = scenario.prior or ((scenario.rare_shape or scenario.formats) and _PRIOR in options)
        data = TracerData(
            folder,
            instance_images=scenario.images,
            class_images=scenario.class_images if has_class_images else 0,
            captions="uneven" if has_captions else "",
            size=_SIZE,
            sources=sources,
            wide_images=1 if scenario.rare_shape else 0,
            formats=scenario.formats,
        )
        if scenario.run and scenario.run.compares:
            size = 64 if sources else 32  # the least that every pipeline takes
            height = size + 16 if scenario.run.compares == "crops" else size
            return replace(data, size=size, striped_height=height)
        if scenario.run and scenario.prior:
            return replace(data, class_height=24)
        return data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        switches = list(run.switches if run else scenario.switches)
        values = _common_values(scenario, data, switches)
        if run:
            values.update(_job_values(scenario, run, data))
        else:
            values["--mixed_precision"] = "no"  # a job leaves it to its launcher
        if PRODIGY in switches:  # it is to meet the default rates
            del values["--learning_rate"]
        if PRODIGY in switches or ENCODER not in options:  # the others ignore it
            values.pop("--text_encoder_lr", None)
        if scenario.cached and _CACHE in options:
            switches.append(_CACHE)
        if scenario.rare_shape and "--use_aspect_ratio_buckets" in options:
            switches.append("--use_aspect_ratio_buckets")
        if _is_about_column(run):
            data = replace(data, captions="")  # so that the script gets the plain folder
        return [*data_flags(data), *shared.words_of(values, options), *switches]


def _is_about_column(run: Run | None) -> bool:
    return bool(run and run.may_refuse == "--caption_column")


def _needs_sources(options: Collection[str]) -> bool:
    """A script that has source images and no prior preservation cannot do without them."""
    return "--cond_image_column" in options and _PRIOR not in options


def _common_values(scenario: Scenario, data: TracerData, switches: Collection[str]) -> dict[str, object]:
    values: dict[str, object] = {
        "--train_batch_size": scenario.batch,
        "--gradient_accumulation_steps": scenario.accumulation,
        "--lr_warmup_steps": 0,
        **scenario.any_of,
    }
    if scenario.seeded:
        values["--seed"] = 42
    if data.class_images:
        values["--prior_loss_weight"] = PRIOR_LOSS_WEIGHT
    if _INVERSION in switches:  # the script swaps this word for its new tokens
        values.update({"--token_abstraction": "TOK", "--instance_prompt": f"TOK {data.instance_prompt}"})
    if scenario.rare_shape:
        values["--aspect_ratio_buckets"] = f"{_SIZE},{_SIZE};{_SIZE},{2 * _SIZE}"
    return values


def _job_values(scenario: Scenario, run: Run, data: TracerData) -> dict[str, object]:
    rate = 0 if run.compares else 0.01  # high enough that every step shows
    values: dict[str, object] = {
        "--num_train_epochs": scenario.epochs,
        "--lr_scheduler": "constant" if run.compares else "linear",
        "--lr_warmup_steps": 1 if scenario.epochs > 2 else 0,
        "--learning_rate": rate,
        "--text_encoder_lr": rate,
        "--train_text_encoder_ti_frac": 1,
        "--checkpointing_steps": scenario.stop or 100,
    }
    if scenario.saves_encoders:
        values.update({"--train_text_encoder_frac": 0.4, "--max_grad_norm": 0.001})
    if ADAM8 in run.switches:
        values["--rank"] = 256  # a smaller tensor keeps its state in 32 bits
    if _VALIDATION in run.switches or _FINAL in run.switches:
        steps = math.ceil(scenario.images / scenario.accumulation)
        values.update({"--num_validation_images": 1, "--validation_epochs": 1, "--validation_steps": steps})
        if data.sources:
            values["--validation_image"] = data.validation_image
    return values


def data_flags(data: TracerData) -> list[object]:
    """Return the flags that tell a script of this data."""
    flags: list[object] = ["--instance_prompt", data.instance_prompt, "--resolution", data.size]
    if data.captions:
        flags += ["--dataset_name", data.instance_folder, "--cache_dir", data.folder / "cache"]
        flags += ["--caption_column", "text"]
    else:
        flags += ["--instance_data_dir", data.instance_folder]
    if data.sources:
        flags += ["--cond_image_column", "source"]
    if data.class_images:
        flags += [_PRIOR, "--class_data_dir", data.class_folder]
        flags += ["--class_prompt", data.class_prompt, "--num_class_images", data.class_images]
    return flags


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    batch = min(int(values.get("--train_batch_size", 1)), 4)
    data = _data_like(folder, values, batch, ranks)
    prompt = data.instance_prompt
    if values.get(_INVERSION):
        prompt = " ".join([*str(values.get("--token_abstraction", "")).split(","), prompt])
    if_given = {
        "--instance_prompt": prompt,
        "--class_prompt": data.class_prompt,
        "--instance_data_dir": data.instance_folder,
        "--dataset_name": data.instance_folder,
        "--class_data_dir": data.class_folder,
        "--cache_dir": folder / "cache",
        "--image_column": "image",
        "--caption_column": "text",
        "--cond_image_column": "source",
        "--validation_image": data.validation_image,
        "--validation_images": data.validation_image,
        "--aspect_ratio_buckets": f"{_SIZE},{_SIZE}",
        "--dataloader_num_workers": 1,
    }
    flags = {**given_among(if_given, values), "--resolution": _SIZE, "--train_batch_size": batch, "--repeats": 1}
    if data.class_images:
        flags["--num_class_images"] = data.class_images
    if values.get("--validation_prompt"):
        flags["--num_validation_images"] = 1
    return data, flags


def _data_like(folder: Path, values: Mapping[str, Any], batch: int, ranks: int) -> TracerData:
    """A batch is left short only if the user's own images are at hand and leave one short, so no fault is our data's."""
    real_batch = int(values.get("--train_batch_size", 1))
    real_folder = Path(str(values.get("--instance_data_dir")))
    real_images = 0
    if real_folder.is_dir():
        real_images = len(list(real_folder.iterdir())) * int(values.get("--repeats", 1))

    images = images_for_full_batches(batch, ranks)
    if 0 < real_images < real_batch:
        images = max(batch - 1, 1)
    elif real_images % (real_batch * ranks):
        images += 1
    class_images = 0
    if values.get(_PRIOR):
        class_images = images
        if int(values.get("--num_class_images", 0)) > real_images:
            class_images += batch * ranks
    return TracerData(
        folder,
        instance_images=images,
        class_images=class_images,
        captions="uneven" if values.get("--caption_column") else "",
        size=_SIZE,
        sources="dark" if values.get("--cond_image_column") else "",
    )


def _with_prior(name: str, about: str, **settings: Any) -> Scenario:
    return Scenario(name, about, images=3, prior=True, **settings)


TASK = DreamBooth()
_VALID, _VALID_ENCODER, _VALID_FP16 = shared.validation_jobs(_VALIDATION)
_STEPS = [
    shared.PLAIN,
    shared.FEW,
    _with_prior("prior1", "prior preservation at batch 1", batch=1),
    _with_prior("prior2", "prior preservation at batch 2"),
    Scenario("captions", "a caption for each image", captions=True),
    Scenario("cache", "the latent cache, with captions", captions=True, switches=(_CACHE,)),
    _with_prior(
        "cache+p", "the latent cache, with captions and prior preservation", captions=True, switches=(_CACHE,)
    ),
    shared.TRAINED_ENCODER,
    _with_prior("enc+p1", "a trained text encoder with prior preservation, at batch 1", batch=1, switches=(ENCODER,)),
    _with_prior("enc+p2", "a trained text encoder with prior preservation, at batch 2", switches=(ENCODER,)),
    _with_prior(
        "enc+cap", "a trained text encoder with prior preservation and captions", captions=True, switches=(ENCODER,)
    ),
    _with_prior("ti+p", "textual inversion with prior preservation", switches=(_INVERSION,)),
    _with_prior("weight1", "prior preservation with uneven loss weights, at batch 1", batch=1, any_of=WEIGHTING),
    _with_prior("weight2", "prior preservation with uneven loss weights, at batch 2", any_of=WEIGHTING),
    _with_prior("edm", "prior preservation in EDM style", batch=1, switches=("--do_edm_style_training",)),
    Scenario("buckets", "one image of another shape; with class images, if it takes them", images=3, rare_shape=True),
    Scenario("source", "bright source images, with the latent cache", images=4, cached=True, sources="bright"),
    shared.TWO_RANKS,
    Scenario(
        "r+cache", "two ranks; with the latent cache and captions, if it has them", batch=1, cached=True, ranks=2
    ),
    shared.TWO_RANKS_ENCODER,
]
_JOBS = [
    shared.RESUME,
    shared.RESUME_BY_PATH,
    resumed("res+enc", "resumed with a text encoder that stops early, and a clipped gradient", ENCODER, stop=4),
    resumed("res+ti", "resumed with textual inversion", _INVERSION),
    shared.RESUME_TWO_RANKS._replace(epochs=2),
    shared.RESUME_ADAM8,
    _VALID,
    _VALID_ENCODER,
    validating("val+lora", "validation with --lora_dropout", _VALIDATION, _DROPOUT),
    validating("val+lora+enc", "validation with --lora_dropout in a text encoder too", _VALIDATION, _DROPOUT, ENCODER),
    validating("val+ti", "validation with textual inversion", _VALIDATION, _INVERSION),
    _VALID._replace(name="val+src", about="validation with source images", sources="dark"),
    job("final", "--final_validation_prompt alone", Run((_FINAL,), "a run that validates"), _VALID.run),
    _VALID_FP16,
    validating("fp16+ti", "float16, with validation and textual inversion", _VALIDATION, FP16, _INVERSION),
    shared.LAUNCHER_FP16,
    job(
        "folder",
        "stray files, and tall class images",
        Run((_CENTRED,), "clean folders", strays=True),
        Run((_CENTRED,)),
        epochs=1,
        prior=True,
    ),
    job(
        "column",
        "--caption_column with a plain folder",
        Run((_COLUMN,), "a run on its captions", may_refuse="--caption_column"),
        Run((_COLUMN,)),
        epochs=1,
        captions=True,
    ),
    *shared.ADAPTERS,
    shared.TINY_NORM,
    shared.SAME_SEED,
    shared.INFERENCE,
    shared.CENTRE_CROP,
    shared.RANDOM_CROP,
    shared.FORMATS,
    shared.FORMATS._replace(
        name="formats+src", about="those formats in source images", sources="bright", class_images=0, needs=(_PRIOR,)
    ),
    shared.validation_picture(_VALIDATION),
    shared.UNTIDY,
    *shared.ARITHMETIC,
    resumed("prodigy", "resumed with Prodigy, at its READMEs' rate of 1", PRODIGY, "--learning_rate=1"),
    job("prodigy+rate", "Prodigy at the script's default rate", Run((PRODIGY,))),
    job("prodigy+enc", "Prodigy with a trained text encoder", Run((PRODIGY, "--learning_rate=1", ENCODER))),
    job("prodigy+ti", "Prodigy with textual inversion", Run((PRODIGY, "--learning_rate=1", _INVERSION))),
    *shared.service_jobs(_VALIDATION),
    shared.each_flag(_VALIDATION),
    *shared.deepspeed_jobs(_VALIDATION),
    shared.SHARDED,
]
STEPS, JOBS = shared.for_task(TASK, _STEPS), shared.for_task(TASK, _JOBS)
SCENARIOS = {**STEPS, **JOBS}
