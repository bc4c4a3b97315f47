"""aMUSEd: a transformer, or a LoRA, learns to fill in the masked codes of captioned images. It stops by steps alone."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import ENCODER, FP16, Scenario, job, resumed, validating
from diffmend_plugins.audit.tasks import given_among, images_for_full_batches
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run

_SIZE = 32
_VALIDATION, _LORA, _ENCODER_LORA = "--validation_prompts=a toy", "--use_lora", "--text_encoder_use_lora"


class Masked:
    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        return True

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data = TracerData(folder, scenario.images, captions="uneven", size=_SIZE, formats=scenario.formats)
        if scenario.name == "folder":  # where each file's name is its caption
            return replace(data, captions="")
        return replace(data, striped_height=_SIZE + 16) if scenario.run and scenario.run.compares else data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        steps_per_epoch = math.ceil(scenario.images / (scenario.batch * scenario.ranks * scenario.accumulation))
        values = {
            **(_table_flags(data) if data.captions else {"--instance_data_dir": data.instance_folder}),
            **scenario.any_of,
            "--resolution": _SIZE,
            "--report_to": "tensorboard",
            "--train_batch_size": scenario.batch,
            "--gradient_accumulation_steps": scenario.accumulation,
            "--max_train_steps": (scenario.epochs if run else 8) * steps_per_epoch,
            "--lr_warmup_steps": 2 if run and scenario.epochs > 2 else 0,
        }
        if scenario.seeded:
            values["--seed"] = 42
        if run:
            values.update({"--learning_rate": 0.01, "--lr_scheduler": "linear"})
            values["--checkpointing_steps"] = scenario.stop or 100
        if run and _VALIDATION in run.switches:
            values["--validation_steps"] = steps_per_epoch
        return [*shared.words_of(values, options), *(run.switches if run else scenario.switches)]


def _table_flags(data: TracerData) -> dict[str, object]:
    return {"--instance_data_dataset": data.instance_folder, "--image_key": "image", "--prompt_key": "text"}


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    batch = min(int(values.get("--train_batch_size", 1)), 4)
    data = TracerData(folder, images_for_full_batches(batch, ranks), captions="uneven", size=_SIZE)
    flags = {**_table_flags(data), **given_among({"--dataloader_num_workers": 1}, values), "--resolution": _SIZE}
    steps = shared.EPOCHS * data.instance_images // (batch * ranks)
    return data, {**flags, "--train_batch_size": batch, "--max_train_steps": steps, "--report_to": "tensorboard"}


_STEPS = [
    shared.PLAIN,
    shared.FEW,
    shared.TRAINED_ENCODER,
    Scenario("dropout", "half of the captions are dropped", batch=4, images=8, any_of={"--cond_dropout_prob": 0.25}),
    shared.TWO_RANKS,
    shared.TWO_RANKS_ENCODER,
]
_README = Run((FP16, "--gradient_checkpointing", "--lr_scheduler=constant", _VALIDATION))
_JOBS = [
    shared.RESUME,
    shared.RESUME_BY_PATH,
    resumed("res+enc", "resumed with a trained text encoder", ENCODER),
    resumed("res+ema", "resumed with an average of the weights", "--use_ema"),
    resumed("res+lora", "resumed with a LoRA in both models", _LORA, ENCODER, _ENCODER_LORA),
    resumed("res+lora+ema", "resumed with a LoRA and an average of the weights", _LORA, "--use_ema"),
    shared.RESUME_TWO_RANKS,
    shared.RESUME_ADAM8,
    validating("valid", "validation after each epoch, and what is saved", _VALIDATION),
    validating("val+enc", "validation with a trained text encoder", _VALIDATION, ENCODER),
    job("val+none", "a step of validation without --validation_prompts", Run(("--validation_steps=1",))),
    validating("fp16", "float16, with validation", _VALIDATION, FP16),
    shared.LAUNCHER_FP16,
    job("lora", "a LoRA with the default alpha, and how it loads", Run((_LORA,), reads_output=True)),
    job("lora+enc", "a LoRA in the text encoder too", Run((_LORA, ENCODER, _ENCODER_LORA), reads_output=True)),
    job(
        "split",
        "--split_vae_encode",
        Run(("--split_vae_encode=1",), "a run that encodes whole batches"),
        Run(),
        batch=2,
    ),
    job("folder", "stray files among the images", Run(like="clean folders", strays=True), Run()),
    shared.TINY_NORM,
    job("clip+enc", "a tiny --max_grad_norm with a trained text encoder", Run(("--max_grad_norm=0.00001", ENCODER))),
    shared.SAME_SEED,
    shared.RANDOM_CROP,
    shared.FORMATS,
    shared.UNTIDY,
    shared.each_flag(_VALIDATION),
    job("readme", "the command of the script's README", _README),
]
SCENARIOS = shared.for_task(Masked(), [*_STEPS, *_JOBS])
