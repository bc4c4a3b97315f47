"""What tiny pipelines have in common."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import diffusers
from diffusers import AutoencoderKL

from diffmend_plugins.tiny.text import HAS_SLOW_TOKENIZERS

_FAST = ("T5Tokenizer", "Qwen2Tokenizer")  # where there are two kinds, scripts load these as the fast one


def tiny_vae(blocks: int = 4, kind: Any = AutoencoderKL, **config: Any) -> Any:
    layout = {"down_block_types": ["DownEncoderBlock2D"] * blocks, "up_block_types": ["UpDecoderBlock2D"] * blocks}
    return kind(**{"block_out_channels": [8] * blocks, "norm_num_groups": 4, **layout, **config})


def shifted_vae() -> Any:
    """As the flow-matching models have it. It halves the image twice, into 4 channels."""
    return tiny_vae(3, shift_factor=0.1, scaling_factor=0.4)


def save_flow_pipeline(folder: Path, name: str, **parts: Any) -> None:
    """Adds these parts and a scheduler to those that the folder has."""
    scheduler = diffusers.FlowMatchEulerDiscreteScheduler()  # releases without it still use this module
    for part_name, part in {"scheduler": scheduler, **parts}.items():
        part.save_pretrained(folder / part_name)
    save_index(folder, name)


def save_index(folder: Path, name: str, **settings: Any) -> None:
    """Writes the `model_index.json` of the pipeline class `name`, from the parts in the folder."""
    index = {"_class_name": name, **settings}
    for part in sorted(path for path in folder.iterdir() if path.is_dir() and path.name != "adapter"):
        files = ("scheduler_config.json", "processor_config.json", "tokenizer_config.json", "config.json")
        config = next(json.loads((part / file).read_text()) for file in files if (part / file).exists())
        if "_class_name" in config:
            index[part.name] = ["diffusers", config["_class_name"]]
        else:
            kind = config.get("processor_class") or config.get("tokenizer_class") or config["architectures"][0]
            slow = kind.replace("Fast", "")
            if HAS_SLOW_TOKENIZERS and slow in _FAST:
                kind = slow if (part / "spiece.model").exists() else f"{slow}Fast"
            index[part.name] = ["transformers", kind]
    (folder / "model_index.json").write_text(json.dumps(index))
