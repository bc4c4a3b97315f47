"""Textual inversion: new tokens learn from a plain folder of images."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

SCENARIOS = tabular.SCENARIOS
OWN = {
    "textual_inversion": readme("--scale_lr"),
    "textual_inversion_sdxl": readme("--scale_lr --mixed_precision=bf16 --save_as_full_pipeline"),
}
stand_ins = tabular.stand_ins
