"""The task for a user's own command, which `audit` runs as the scenario `yours`.

Only the flags that name a path, a size or a service are swapped, and the report lists each swap. All others stay as typed.
"""

from __future__ import annotations

import re
import shlex
from pathlib import Path
from typing import Any, Collection, Mapping, Sequence

from diffmend_plugins.audit.scenarios import Scenario, words_of
from diffmend_plugins.audit.tasks import StandIns
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import Run

NAME, ABOUT = "yours", "your own flags"
_LEFT_OUT = {
    "it belongs to the real model": "pretrained_vae_model_name_or_path revision variant tokenizer_name clip_skip "
    "validation_model_path text_encoder_out_layers lora_layers lora_blocks lora_unet_blocks use_blora upsample_prompt "
    "tokenizer_max_length system_prompt complex_human_instruction class_labels_conditioning "
    "controlnet_model_name_or_path non_ema_revision teacher_revision lora_target_modules",
    "it belongs to your real run": "resume_from_checkpoint logging_dir max_train_steps dataset_config_name local_rank "
    "jsonl_for_train max_train_samples concepts_list real_prior instance_data_image",
    "it needs a service": "push_to_hub hub_token hub_model_id report_to remote_text_encoder",
    "it needs a GPU": "bnb_quantization_config_path fsdp_text_encoder use_8bit_adam do_fp8_training "
    "enable_xformers_memory_efficient_attention enable_npu_flash_attention",
    "a dropped caption would read as a wrong one": "caption_dropout",
}


def by_flag(words: Sequence[str], options: Collection[str]) -> dict[str, list[str]]:
    """Return each flag by its full name, with its words as they were typed."""
    groups: dict[str, list[str]] = {}
    flag = ""
    for word in words:
        if re.match(r"--?[A-Za-z][\w-]*(=|$)", word):
            flag = word.partition("=")[0]
            completions = [each for each in options if each.startswith(flag)]
            if len(completions) == 1:  # argparse takes a prefix
                flag = completions[0]
        groups.setdefault(flag, []).append(word)
    return groups


class OwnRun:
    def __init__(
        self,
        command: Mapping[str, Any],
        defaults: Mapping[str, object],
        stand_ins: StandIns,
        fixed: Mapping[str, object],
    ) -> None:
        """`command` has the `flags` and the launcher's settings. `fixed` is what the auditor gives every run."""
        self._asked_ranks = command.get("ranks", 1)
        self._stand_ins = stand_ins
        self._fixed = fixed
        self._given = by_flag(command["flags"], defaults)
        if command.get("mixed_precision", "no") != "no" and "--mixed_precision" in defaults:
            self._given.setdefault("--mixed_precision", ["--mixed_precision", command["mixed_precision"]])
        self._values = dict(defaults)
        for flag, words in self._given.items():
            self._values[flag] = value_of(words)
        self.scenario = Scenario(NAME, ABOUT, task=self, ranks=min(int(self._asked_ranks), 2))

    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        return True

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData:
        data, _ = self._stand_ins(folder, self._values, scenario.ranks)
        return data

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        swaps = self._swaps(data.folder)
        kept: list[object] = []
        for flag, words in self._given.items():
            if flag not in swaps and flag not in self._fixed and not _why_left_out(flag):
                kept += words
        return kept + words_of(swaps, swaps)

    def swapped(self) -> list[dict[str, str]]:
        """Return the swaps for the report. They hold none of the user's values, since one may be a secret."""
        swaps = {**self._fixed, **self._swaps(Path())}
        told = {flag: shown(value) for flag, value in swaps.items()}
        for flag in self._given:
            if _why_left_out(flag) and flag not in swaps:
                told[flag] = f"left out: {_why_left_out(flag)}"
        if self._asked_ranks != self.scenario.ranks:
            told["processes"] = str(self.scenario.ranks)
        data = self.scenario.data(Path(), ())
        told["images"] = f"{data.instance_images} grey ones"
        if data.class_images:
            told["images"] += f", and {data.class_images} of the class"
        return [{"flag": flag, "now": now} for flag, now in told.items()]

    def _swaps(self, folder: Path) -> dict[str, object]:
        """Return the flags that the script has, and that get another value than the user's."""
        wanted = dict(self._stand_ins(folder, self._values, self.scenario.ranks)[1])
        if self._values.get("--mixed_precision") == "fp16":  # which accelerate does not do on a CPU
            wanted["--mixed_precision"] = "bf16"
        swaps = {}
        for flag, value in wanted.items():
            if flag in self._values and str(value) != str(self._values[flag]):
                swaps[flag] = value
        return swaps


def value_of(words: Sequence[str]) -> object:
    """The words are `--flag value`, `--flag=value`, or a switch."""
    if not words[-1].startswith("--"):
        return words[-1]
    return words[-1].partition("=")[2] or True


def _why_left_out(flag: str) -> str:
    for why, names in _LEFT_OUT.items():
        if flag.startswith("--") and flag[2:] in names.split():
            return why
    return ""


def shown(value: object) -> str:
    return "a path of the audit" if isinstance(value, Path) else shlex.quote(str(value))
