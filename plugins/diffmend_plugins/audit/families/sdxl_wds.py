"""A tiny SDXL as a teacher, whose student reads shards. These scripts fix the widths of its text encoders."""

from __future__ import annotations

from dataclasses import replace

from diffmend_plugins.audit.families import sd_wds, sdxl
from diffmend_plugins.tiny.sdxl import save_pipeline

MODEL = replace(
    sd_wds.MODEL, save=lambda folder: save_pipeline(folder, real_text_widths=True, text_layers=2), read=sdxl.MODEL.read
)
