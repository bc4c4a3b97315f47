"""Reads what a run has saved, as its user would."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from accelerate.hooks import remove_hook_from_module
from diffusers import DiffusionPipeline
from safetensors.torch import load_file
from torch.utils._pytree import tree_flatten, tree_map

from diffmend_plugins.tracer.adapters import Adapters
from diffmend_plugins.tracer.model import Model
from diffmend_plugins.tracer.watcher import Watcher, rounded, weights_in


def tensors_in(output: Path) -> dict[str, torch.Tensor]:
    """Return all that the run has saved, without its checkpoints."""
    tensors = {}
    for file in output.rglob("*.safetensors"):
        name = file.relative_to(output)
        if not name.parts[0].startswith("checkpoint"):
            for key, tensor in load_file(file).items():
                tensors[f"{name}: {key}"] = tensor
    return tensors


def read_output(output: Path, model: Model, base: Path, watcher: Watcher, adapters: Adapters) -> None:
    """Note in the watcher's log what keeps the output from being the trained model."""
    log = watcher.log
    log.lost = _unsaved(output, watcher)
    if log.lost or not watcher.denoiser:
        return
    try:
        pipeline = pipeline_of(output, model, base)
        weights_in(pipeline)  # which fails for a weight that the files lack
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        log.lost = f"its pipeline does not load the output ({type(error).__name__}: {str(error).splitlines()[0]})"
        return
    log.unlike_adapter = adapters.unlike(pipeline)
    log.lost = _unlike_trained(pipeline, watcher)


def _unsaved(output: Path, watcher: Watcher) -> str:
    tokens = watcher.tokens
    held: set[str] = set()
    for tensor in tensors_in(output).values():
        held.update(rounded([tensor]))
        if tokens and tensor.ndim == 2:  # a learned token is one row of a table
            held.update(rounded(tensor))
    trained = rounded([*watcher.weights, *tokens])
    missing = [each for each in trained if each not in held]
    return f"{len(missing)} of {len(trained)} trained tensors are not in the output" if missing else ""


def _unlike_trained(pipeline: Any, watcher: Watcher) -> str:
    assert watcher.denoiser
    if not weights_in(pipeline).issuperset(rounded(watcher.weights)):
        return "its pipeline leaves a part of the output out"
    live, args, kwargs = watcher.denoiser
    remove_hook_from_module(live, recurse=True)  # validation's offloading would move it to the GPU again
    twin = next(part for part in pipeline.components.values() if type(part) is type(live))
    args, kwargs = tree_map(lambda value: value.cpu() if torch.is_tensor(value) else value, (args, kwargs))
    with torch.no_grad():
        ours, theirs = (tree_flatten(each.cpu().eval()(*args, **kwargs)[0])[0] for each in (live, twin))
    is_same = all(torch.allclose(one, other, rtol=1e-4, atol=1e-6) for one, other in zip(ours, theirs))
    return "" if is_same else "the saved model predicts otherwise than the trained one"


def pipeline_of(output: Path, model: Model, base: Path) -> Any:
    if model.load:
        return model.load(output, base)
    is_whole = (output / "model_index.json").exists()
    pipeline = DiffusionPipeline.from_pretrained(output if is_whole else base)
    if not is_whole:
        pipeline.load_lora_weights(output)
    return pipeline
