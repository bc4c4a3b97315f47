"""ControlNet: a second model learns to steer a frozen one by a control image."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

SCENARIOS = tabular.SCENARIOS
OWN = {
    "train_controlnet": readme("--validation_prompt"),
    "train_controlnet_sdxl": readme("--mixed_precision=fp16 --validation_prompt"),
    "train_controlnet_sd3": readme("--validation_prompt"),
    "train_controlnet_flux": readme(
        "--mixed_precision=bf16 --validation_prompt --lr_scheduler=cosine --num_single_layers=0"
    ),
}
stand_ins = tabular.stand_ins
