"""Stands in for the Hub and for Weights & Biases. It changes modules for good, so call it in a forked process only."""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import huggingface_hub
from accelerate import tracking
from huggingface_hub.utils import EntryNotFoundError  # type: ignore[attr-defined]  # older ones have it only here

from diffmend_plugins.harness.spying import around


def mock_the_hub(uploaded: list[str], cards: list[str]) -> None:
    """The lists get the name of each file that is uploaded, and of each repository for which a model card is begun."""

    def upload(*, folder_path: str, **_: Any) -> None:
        uploaded.extend(file.name for file in Path(folder_path).rglob("*"))

    def load_card(real: Any, name: Any, *args: Any, **kwargs: Any) -> Any:
        if not Path(name).is_file():
            cards.append(str(name))
            raise EntryNotFoundError("a new repository has no model card")
        return real(name, *args, **kwargs)

    vars(huggingface_hub).update(
        create_repo=lambda repo_id, **_: SimpleNamespace(repo_id=repo_id), upload_folder=upload
    )
    around(huggingface_hub.HfApi, "upload_folder", lambda real, api, **options: upload(**options))
    around(huggingface_hub.ModelCard, "load", load_card)


def mock_wandb() -> None:
    sys.modules["wandb"] = MagicMock(__spec__=ModuleSpec("wandb", None))
    vars(import_module("diffusers.utils.import_utils"))["_wandb_available"] = True
    tracking._available_trackers.append(tracking.LoggerType.WANDB)
