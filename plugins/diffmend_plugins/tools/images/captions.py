"""Finds the captions that a model's tokenizers cut. It downloads nothing."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

NO_TOKENIZER = "The captions' lengths were not checked: no tokenizer of the model is at hand."
_FOLDERS = ("tokenizer", "tokenizer_2", "tokenizer_3", "tokenizer_4")


class Limits:
    def __init__(self, model: str | None, revision: str | None, clip: int | None, others: int | None) -> None:
        """`clip` and `others` are the lengths that the command asks for."""
        self._limits: list[tuple[str, Any, int]] = []
        if not model:
            return
        for folder in _FOLDERS:
            with suppress(Exception):  # it is not at hand, for one of many reasons
                from transformers import AutoTokenizer

                settings: dict[str, Any] = {"subfolder": folder, "revision": revision, "local_files_only": True}
                tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False, **settings)
                asked = clip if type(tokenizer).__name__.startswith("CLIP") else others or clip
                self._limits.append((folder, tokenizer, asked or tokenizer.model_max_length))

    def __bool__(self) -> bool:
        return bool(self._limits)

    def cuts(self, caption: str) -> str:
        """Say which tokenizers cut the caption, or return an empty string."""
        cuts = []
        for folder, tokenizer, limit in self._limits:
            count = len(tokenizer(caption, verbose=False).input_ids)
            if count > limit:
                cuts.append(f"{folder} keeps {limit} of {count} tokens")
        return ", ".join(cuts)
