"""The scripts that read captioned clips: from two lists in a folder, or from its subfolders `videos` and `metas`."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import Scenario, job
from diffmend_plugins.audit.tasks import given_among, images_for_full_batches
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run

VALIDATION = "--validation_prompt=a toy"
_SIZE = 32
_FRAMES = 9  # three latent frames, of which a model may be given two
_NO_DROPOUT = {"--noised_image_dropout": 0, "--cfg_dropout_prob": 0}  # which would read as a wrong row


class Clips:
    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        return shared.has_all(map(shared.flag_of, scenario.run.switches if scenario.run else ()), options)

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data = replace(_data_for(folder, scenario.images, options), flaw=scenario.flaw)
        compares = scenario.run.compares if scenario.run else ""
        if compares == "motion":
            return replace(data, frames=81, frame_rate=32, counts_frames=True)
        return replace(data, striped_height=_SIZE) if compares else data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        values: dict[str, object] = {
            **_data_flags(data),
            **_NO_DROPOUT,
            "--train_batch_size": scenario.batch,
            "--gradient_accumulation_steps": scenario.accumulation,
            "--lr_warmup_steps": 0,
            "--scheduler_warm_up_steps": 0,
            "--dataloader_num_workers": 0,
            **dict.fromkeys(("--rank", "--lora_rank", "--lora_alpha"), 4),
        }
        if scenario.seeded:
            values["--seed"] = 42
        if run:
            values.update(_job_values(scenario, run, data))
        return [*shared.words_of(values, options), *(run.switches if run else scenario.switches)]


def _job_values(scenario: Scenario, run: Run, data: TracerData) -> dict[str, object]:
    steps = scenario.epochs * math.ceil(scenario.images / (scenario.batch * scenario.ranks * scenario.accumulation))
    values: dict[str, object] = {
        "--num_train_epochs": scenario.epochs,
        "--num_training_steps": steps,
        "--lr_scheduler": "constant" if run.compares else "linear",
        **dict.fromkeys(("--lr_warmup_steps", "--scheduler_warm_up_steps"), 1 if scenario.epochs > 2 else 0),
        "--learning_rate": 0 if run.compares else 0.01,  # high enough that every step shows
        "--checkpointing_steps": scenario.stop or 100,
    }
    if run.compares:  # as the pipeline is given one picture
        values["--conditional_frames_probs"] = '{"1": 1}'
    if VALIDATION in run.switches:
        values.update({"--validation_epochs": 1, "--validation_images": data.validation_image})
    return values


def _data_for(folder: Path, count: int, options: Collection[str]) -> TracerData:
    """The clips have the rate of the model's videos, which the scripts without --fps fix at 16."""
    rate = 8 if "--fps" in options else 16
    return TracerData(folder, count, captions="uneven", size=_SIZE, frames=_FRAMES, frame_rate=rate)


def _data_flags(data: TracerData) -> dict[str, object]:
    """Return the flags that tell one script or another of this data."""
    return {
        **dict.fromkeys(("--instance_data_root", "--train_data_dir"), data.instance_folder),
        **dict.fromkeys(("--height", "--width"), data.size),
        **dict.fromkeys(("--max_num_frames", "--num_frames"), _FRAMES),
        "--caption_column": "prompts.txt",
        "--video_column": "videos.txt",
    }


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    """The clips fill their batches, so that no fault is our data's."""
    batch = min(int(values.get("--train_batch_size", 1)), 4)
    data = _data_for(folder, images_for_full_batches(batch, ranks), values)
    flags = {**_data_flags(data), **_NO_DROPOUT, "--train_batch_size": batch}
    if_given = {"--validation_images": data.validation_image, "--dataloader_num_workers": 1, "--cache_dir": folder}
    flags.update(given_among({**if_given, "--skip_frames_start": 0, "--skip_frames_end": 0}, values))
    if values.get("--dataset_name"):
        flags.update({"--dataset_name": data.table_folder, "--caption_column": "text", "--video_column": "video"})
    return data, flags


TASK = Clips()
SPEED = job("speed", "a long clip with more frames a second than the model has", Run(compares="motion"), images=1)
STEPS = [shared.PLAIN, shared.FEW, shared.TWO_RANKS]
JOBS = [
    shared.LAUNCHER_FP16,
    *shared.ADAPTERS,
    shared.TINY_NORM,
    shared.SAME_SEED,
    shared.INFERENCE,
    SPEED,
    *shared.ARITHMETIC[:3],
]
