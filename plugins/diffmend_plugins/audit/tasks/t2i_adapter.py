"""T2I-Adapter: a small second model learns to steer a frozen one by a control image."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

SCENARIOS = tabular.SCENARIOS
OWN = {
    "train_t2i_adapter_sdxl": readme("--mixed_precision=fp16 --validation_prompt"),
}
stand_ins = tabular.stand_ins
