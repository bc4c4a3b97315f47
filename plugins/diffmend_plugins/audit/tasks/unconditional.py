"""Unconditional generation: a UNet learns pixels from a table of images. The script has no seed, prompt or base model."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import Scenario, job
from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import DEEPSPEED, Run

_SMALL = {"--eval_batch_size": 1, "--ddpm_num_inference_steps": 1}


class Unconditional(tabular.Tabular):
    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        values = {**_SMALL, "--num_epochs": scenario.epochs}
        return [*shared.words_of(values, options), *super().flags(scenario, run, data, options)]


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    data, flags = tabular.stand_ins(folder, values, ranks)
    return data, {**flags, **_SMALL, "--logger": "tensorboard"}


_SHARED = """
    plain few ranks resume path res+ema res+r launch16 centre crop cached formats untidy ends ends+bf16 ends+fp16 hub
    deepspeed deepspeed+r
""".split()
_DRAWING = Run(("--save_images_epochs=1", "--save_model_epochs=1"), "a run that does not validate", reads_output=True)
_EMA = tabular.SCENARIOS["deepspeed+ema"]
_JOBS = [
    _EMA._replace(run=_EMA.run and _EMA.run._replace(reads_output=False)),  # which holds the average alone
    job("valid", "validation after each epoch, and what is saved", _DRAWING, Run(), epochs=3),
    shared.ends("ends+x0", "with --prediction_type sample", "--prediction_type=sample"),
    shared.FORMATS._replace(
        name="formats+16",
        about="those formats with --preserve_input_precision",
        run=Run(("--preserve_input_precision",)),
    ),
    job("deepspeed+bf16", "DeepSpeed in bfloat16", Run((shared.BF16,), engine=DEEPSPEED)),
    shared.each_flag("--save_images_epochs=1"),
    *tabular.readme("--center_crop --random_flip --use_ema --lr_scheduler=cosine --mixed_precision=no").values(),
]
SCENARIOS = shared.for_task(Unconditional(), [*(tabular.SCENARIOS[name] for name in _SHARED), *_JOBS])
