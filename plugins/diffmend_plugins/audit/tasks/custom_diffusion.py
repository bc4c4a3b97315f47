"""Custom Diffusion: the keys and values of cross-attention, and a new token, learn one subject as in DreamBooth.

The script's augmentation pads a picture with grey and adds words to its prompt, so only the README's command has it.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Collection, Mapping

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import BF16, FP16, Scenario, job
from diffmend_plugins.audit.tasks import dreambooth, given_among
from diffmend_plugins.tracer.data import TOKEN, TracerData
from diffmend_plugins.tracer.run_log import DEEPSPEED, Run

_NO_TOKEN, _VALIDATION = "--initializer_token=unused", "--validation_prompt=TOK toy"
_ALL_OF_ATTENTION = "--freeze_model=crossattn"


class CustomDiffusion(dreambooth.DreamBooth):
    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data = replace(super().data(scenario, folder, options), instance_prompt=TOKEN)
        # In a smaller picture that the augmentation has shrunk, the loss's mask is empty.
        return replace(data, size=64) if scenario.name == "readme" else data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        words: list[object] = ["--dataloader_num_workers", 0]
        if scenario.name != "readme":
            words.append("--noaug")
        # DeepSpeed takes no second model. One scenario is about that refusal, and the others train without a token.
        is_one_model = run and (_NO_TOKEN in run.switches or (run.engine and scenario.name != _REFUSED.name))
        if not is_one_model:
            words += ["--modifier_token", TOKEN, "--initializer_token", "a"]
        for word in super().flags(scenario, run, data, options):
            words.append(f"--validation_prompt={TOKEN} toy" if word == _VALIDATION else word)
        return words


def stand_ins(folder: Path, values: Mapping[str, Any], ranks: int) -> tuple[TracerData, dict[str, object]]:
    data, flags = dreambooth.stand_ins(folder, values, ranks)
    flags.update(given_among({"--modifier_token": TOKEN, "--initializer_token": "a"}, values))
    flags.update({"--instance_data_dir": data.instance_folder, "--instance_prompt": TOKEN, "--noaug": True})
    if data.class_images:  # which may have stood in --concepts_list
        flags.update({"--class_data_dir": data.class_folder, "--class_prompt": data.class_prompt})
    return replace(data, instance_prompt=TOKEN), flags


_README = Run(("--scale_lr", "--hflip", "--lr_scheduler=constant"), reads_output=True)
_REFUSED = job(
    "deepspeed+token",
    "DeepSpeed with a new token, or its refusal",
    Run(engine=DEEPSPEED, may_refuse="one model alone"),
)
_JOBS = [
    _REFUSED,
    dreambooth.SCENARIOS["valid"]._replace(images=3, accumulation=2),
    job("no-token", "without --modifier_token, and what is saved", Run((_NO_TOKEN,), reads_output=True)),
    job("r+no-token", "two ranks without --modifier_token", Run((_NO_TOKEN,)), images=4, ranks=2),
    job("attention", "all of cross-attention is trained", Run((_ALL_OF_ATTENTION,), reads_output=True)),
    job("attention16", "all of cross-attention is trained, in float16", Run((_ALL_OF_ATTENTION, FP16))),
    job("bf16", "bfloat16, with validation", Run((BF16, _VALIDATION), "a run that does not validate"), Run((BF16,))),
    job("readme", "the command of the script's README", _README, batch=2, prior=True),
]
SCENARIOS = shared.for_task(CustomDiffusion(), [*dreambooth.SCENARIOS.values(), *_JOBS])
