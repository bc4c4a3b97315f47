"""LLaDA2: a language model learns from a table of texts. The probe reads pictures, so every scenario here is a job."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import Scenario, job
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run


class Texts:
    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        return True

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        return TracerData(folder, scenario.images, captions="uneven")

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        steps_per_epoch = math.ceil(scenario.images / (scenario.batch * scenario.ranks * scenario.accumulation))
        values = {
            "--dataset_name": data.instance_folder,
            "--dataset_config_name": "default",
            "--cache_dir": data.folder / "cache",
            "--prompt_length": 1,
            "--block_length": 2,
            "--per_device_train_batch_size": scenario.batch,
            "--gradient_accumulation_steps": scenario.accumulation,
            "--max_train_steps": scenario.epochs * steps_per_epoch,
            "--learning_rate": 0.01,  # high enough that every step shows
            "--lr_scheduler": "linear",
            "--lr_warmup_steps": 2 if scenario.epochs > 2 else 0,
        }
        return [*shared.words_of(values, options), *(run.switches if run else ())]


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    raise NotImplementedError(
        "the audit cannot read the rows of a text model; leave the command out to run its scenarios"
    )


_JOBS = [
    job("texts", "texts of several lengths, and what is saved", Run(reads_output=True), batch=2, images=4, epochs=3),
    job("r+rate", "the schedule of the learning rate on two ranks", Run(), images=4, ranks=2, epochs=3),
    shared.SAME_SEED,
    shared.each_flag("--logging_steps=1"),
    job("readme", "the command of the script's README", Run(("--lr_scheduler=cosine",)), images=8, accumulation=8),
]
SCENARIOS = shared.for_task(Texts(), _JOBS)
