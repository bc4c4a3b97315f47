"""VQGAN: an autoencoder and a discriminator take turns, a step each, on a table of images.

A checkpoint or a validation comes only after a discriminator's step, so each is asked for at an even one.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import Scenario, job, resumed
from diffmend_plugins.audit.tasks import given_among, tabular
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import DEEPSPEED, Run

_VALIDATION = "--validation_steps=2"


class Adversarial(tabular.Tabular):
    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        """The discriminator divides by a picture's deviation, which overflows float16 for a flat one."""
        data = super().data(scenario, folder, options)
        return replace(data, striped_height=data.size) if "16" in scenario.name else data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        has_pictures = run and _VALIDATION in run.switches and scenario.name != _WITHOUT_PICTURES.name
        pictures = ["--validation_images", data.validation_image] if has_pictures else []
        return [*pictures, *super().flags(scenario, run, data, options)]


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    data, flags = tabular.stand_ins(folder, values, ranks)
    return data, {**flags, **given_among({"--validation_images": data.validation_image}, values)}


def _resumed(name: str, about: str, *switches: str, by_path: bool = False) -> Scenario:
    """An epoch has five batches in three steps."""
    return resumed(name, about, *switches, stop=4, by_path=by_path)._replace(images=5, epochs=2)


_SHARED = "plain few ranks r+samples launch16 clip seed centre crop cached formats hub".split()
_WITHOUT_PICTURES = job("val+none", "a step of validation without --validation_images", Run((_VALIDATION,)))
_RESUME = _resumed("resume", "stopped and resumed in the middle of an epoch")
_JOBS = [
    _RESUME,
    _resumed("path", "resumed from a checkpoint that is named by its path", by_path=True),
    _resumed("res+ema", "resumed with an average of the weights", "--use_ema"),
    _resumed("res+r", "resumed on two ranks")._replace(images=9, ranks=2, by_epochs=True),
    _RESUME._replace(
        name="untidy", about=shared.UNTIDY.about, run=shared.UNTIDY.run and shared.UNTIDY.run._replace(resumes_at=4)
    ),
    job("fresh", "--resume_from_checkpoint latest before there is one", Run(("--resume_from_checkpoint=latest",))),
    shared.validating("valid", "validation after each epoch, and what is saved", _VALIDATION),
    shared.validating("fp16", "float16, with validation", _VALIDATION, shared.FP16),
    _WITHOUT_PICTURES,
    job("scale", "--scale_lr", Run(("--scale_lr",)), batch=2, images=4),
    job(
        "deepspeed+two",
        "DeepSpeed with two models, or its refusal",
        Run(engine=DEEPSPEED, may_refuse="one model alone"),
    ),
    shared.each_flag(_VALIDATION),
    job(
        "readme",
        "the command of the script's README",
        Run((_VALIDATION, "--lr_scheduler=constant")),
        images=8,
        accumulation=4,
    ),
]
SCENARIOS = shared.for_task(Adversarial(), [*(tabular.SCENARIOS[name] for name in _SHARED), *_JOBS])
