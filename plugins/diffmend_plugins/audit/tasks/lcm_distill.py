"""Consistency distillation: a student learns from a teacher, on captioned images in a table or in webdataset shards.

Shards are read as an endless stream, in an order that no seed fixes. So a job whose weights are held against another
run's has one image, and an epoch is as long as --max_train_samples says.
"""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import Scenario, job
from diffmend_plugins.audit.tasks import given_among, tabular
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run
from diffmend_plugins.tracer.shards import SHARDS

_SHARDS = "--train_shards_path_or_url"
_SMALL = {"--lora_rank": 4, "--lora_alpha": 4, "--unet_time_cond_proj_dim": 8}


class Distillation(tabular.Tabular):
    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        if _SHARDS in options and scenario.name in ("folder", "r+samples", "stale", "cached"):
            return False  # nothing is listed, picked or cached
        return super().fits(_without_validation(scenario), options)

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data = super().data(scenario, folder, options)
        if _SHARDS not in options:
            return data
        images = 1 if (scenario.reference and scenario.ranks == 1) or scenario.stop else scenario.images
        return replace(data, instance_images=images, captions="uneven", shards=True)

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        values: dict[str, object] = dict(_SMALL)
        if _SHARDS in options:
            if data.formats:  # so that each is drawn
                scenario = scenario._replace(images=8 * scenario.images)
            values.update({_SHARDS: data.folder / SHARDS, "--max_train_samples": scenario.images})
        if run and run.compares:
            values.update({"--w_min": 2, "--w_max": 2, "--num_ddim_timesteps": 100})
        if run and tabular.VALIDATION in run.switches:
            values["--validation_steps"] = math.ceil(scenario.images / (scenario.batch * scenario.accumulation))
        plain = _without_validation(scenario._replace(run=run)).run
        return [*shared.words_of(values, options), *super().flags(scenario, plain, data, options)]


def _without_validation(scenario: Scenario) -> Scenario:
    """These scripts have their own prompts, and validate every --validation_steps."""
    if not scenario.run:
        return scenario
    switches = tuple(switch for switch in scenario.run.switches if switch != tabular.VALIDATION)
    return scenario._replace(run=scenario.run._replace(switches=switches))


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    data, flags = tabular.stand_ins(folder, values, ranks)
    if _SHARDS not in values:
        return data, flags
    flags.update({_SHARDS: folder / SHARDS, **given_among({"--max_train_samples": data.instance_images}, values)})
    return replace(data, captions="uneven", shards=True), flags


def _readme(command: str) -> dict[str, Scenario]:
    common = "--mixed_precision=fp16 --gradient_checkpointing --use_8bit_adam --validation_prompt"
    return shared.for_task(TASK, tabular.readme(f"{common} {command}").values())


TASK = Distillation()
_JOBS = [
    job("lora_rank", "a LoRA of another rank, and how it loads", Run(("--lora_rank=2",), reads_output=True)),
    job("scale", "--scale_lr", Run(("--scale_lr",)), batch=2),
    job("r+rate", "the schedule of the learning rate on two ranks", Run(), images=4, ranks=2, epochs=3),
]
SCENARIOS = shared.for_task(TASK, [*tabular.SCENARIOS.values(), *_JOBS])
_STREAMED = "--loss_type=huber --adam_weight_decay=0.0 --dataloader_num_workers=2 --resume_from_checkpoint=latest"
OWN = {
    "train_lcm_distill_sd_wds": _readme(_STREAMED),
    "train_lcm_distill_lora_sd_wds": _readme(_STREAMED),
    "train_lcm_distill_sdxl_wds": _readme(f"{_STREAMED} --use_fix_crop_and_size"),
    "train_lcm_distill_lora_sdxl_wds": _readme(f"{_STREAMED} --use_fix_crop_and_size"),
    "train_lcm_distill_lora_sdxl": _readme(""),
}
