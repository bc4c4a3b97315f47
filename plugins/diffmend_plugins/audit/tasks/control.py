"""Flux and CogView4 Control: a denoiser with a widened input, or a LoRA of it, learns to follow a control image."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

_BOTH = "--mixed_precision=bf16 --gradient_checkpointing --use_8bit_adam --validation_prompt --offload"
_WHOLE = readme(f"{_BOTH} --proportion_empty_prompts=0.2 --lr_scheduler=cosine --dataloader_num_workers=4")
SCENARIOS = tabular.SCENARIOS
OWN = {
    "train_control_cogview4": _WHOLE,
    "train_control_flux": _WHOLE,
    "train_control_lora_flux": readme(f"{_BOTH} --rank=64"),
}
stand_ins = tabular.stand_ins
