"""A tiny language model, which learns to fill in masked tokens."""

from __future__ import annotations

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoModelForCausalLM, Qwen2Config, Qwen2ForCausalLM

from diffmend_plugins.tiny.text import chat_tokenizer, language_model
from diffmend_plugins.tracer.encoders import Encoder
from diffmend_plugins.tracer.model import Inputs, Model


def _save(folder: Path) -> None:
    """It has a token for masks, as one that the script adds would be trained like any other."""
    tokenizer = chat_tokenizer()
    tokenizer.add_special_tokens({"mask_token": "[IMG]"})
    tokenizer.save_pretrained(folder)
    Qwen2ForCausalLM(Qwen2Config(**language_model(1))).save_pretrained(folder)


def _load(output: Path, base: Path) -> Any:
    """There is no pipeline, so this has just the parts."""
    return SimpleNamespace(components={"model": AutoModelForCausalLM.from_pretrained(output / "final")})


MODEL = Model(
    _save,
    Encoder,
    Qwen2ForCausalLM,
    lambda given: Inputs(given["input_ids"], [], torch.zeros(1)),
    flags=lambda folder: {"--model_name_or_path": folder},
    load=_load,
    known_by=AutoModelForCausalLM,
    has_squared_error=False,
)
