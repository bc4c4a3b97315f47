"""The released models that `ci/real-weights` proves fixes on. It runs each `real_weights.py`, which `ci/test` passes over."""

from pathlib import Path

import pytest
from huggingface_hub import snapshot_download


def _downloaded(name, *files):
    try:
        folder = Path(snapshot_download(name, allow_patterns=files))
    except OSError as error:
        pytest.fail(f"{name} cannot be had from the Hugging Face Hub: {error}", pytrace=False)
    assert [file for file in files if not (folder / file).exists()] == [], f"{name} is not whole"
    return folder


def sdxl_vae():
    return _downloaded("stabilityai/sdxl-vae", "config.json", "diffusion_pytorch_model.safetensors")


def t5_tokenizer():
    return _downloaded("google-t5/t5-small", "config.json", "tokenizer_config.json", "tokenizer.json", "spiece.model")
