"""InstructPix2Pix: a denoiser with a widened input learns to edit a source image."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

_BOTH = "--random_flip --gradient_checkpointing --conditioning_dropout_prob=0.05"
SCENARIOS = tabular.SCENARIOS
OWN = {
    "train_instruct_pix2pix": readme(f"{_BOTH} --mixed_precision=fp16", "fp16"),
    "train_instruct_pix2pix_sdxl": readme(_BOTH),
}
stand_ins = tabular.stand_ins
