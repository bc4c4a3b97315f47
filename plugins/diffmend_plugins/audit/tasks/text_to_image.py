"""Text to image: a whole denoiser, or a LoRA, learns from captioned images."""

from __future__ import annotations

from diffmend_plugins.audit.tasks import tabular
from diffmend_plugins.audit.tasks.tabular import readme

SCENARIOS = tabular.SCENARIOS
# Kandinsky's models have one kind of scheduler.
_KANDINSKY = dict.fromkeys(("v-base", "ends+v", "ends+snr", "ends+snr+v"))
OWN = {
    "train_text_to_image": readme("--use_ema --center_crop --random_flip --gradient_checkpointing", "fp16"),
    "train_text_to_image_lora": readme("--random_flip --validation_prompt", "fp16"),
    "train_text_to_image_sdxl": readme(
        "--center_crop --random_flip --proportion_empty_prompts=0.2 --gradient_checkpointing --use_8bit_adam "
        "--mixed_precision=fp16 --validation_prompt"
    ),
    "train_text_to_image_lora_sdxl": readme("--random_flip --mixed_precision=fp16 --validation_prompt"),
    "train_text_to_image_decoder": {**_KANDINSKY, **readme("--gradient_checkpointing --validation_prompt", "fp16")},
    "train_text_to_image_lora_decoder": {
        **_KANDINSKY,
        **readme("--gradient_checkpointing --validation_prompt", "fp16"),
    },
    "train_text_to_image_prior": {**_KANDINSKY, **readme("--validation_prompt", "fp16")},
    "train_text_to_image_lora_prior": {**_KANDINSKY, **readme("--validation_prompt", "fp16")},
}
stand_ins = tabular.stand_ins
