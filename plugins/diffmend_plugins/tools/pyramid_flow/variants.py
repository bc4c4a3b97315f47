"""Tells which variant of a model a checkpoint was trained from. The released ones differ only in their values."""

from __future__ import annotations

import math
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from diffmend_plugins.tools.pyramid_flow.tensor_files import UnreadableError
from diffmend_plugins.tools.pyramid_flow.weight_files import FLOATS, Weights, list_weights, values_of
from diffmend_plugins.tools.reporting import WrongCallError

_MATRICES, _VALUES = 12, 100_000  # that are compared
_UNRELATED = 0.7  # as a share of the weights' norm; independent weights lie 1.4 apart


def variants_in(model: Path) -> list[str]:
    return sorted(config.parent.name for config in model.glob("diffusion_transformer*/config.json"))


def variant_of(trained: Weights, model: Path, asked: str | None, logged: str | None) -> str:
    """The run's log decides, or else the nearest weights. What the user asks for may not contradict them."""
    names = variants_in(model)
    if not names:
        raise WrongCallError(f"{model} has no diffusion_transformer_*/config.json; name the run's own --model_path")
    if logged and asked not in (None, logged):
        raise WrongCallError(f"the run's log says that it trained {logged}, not {asked}; leave out --model_variant")
    named = logged or asked
    if named and named not in names:
        problem = f"the checkpoint is of {named}, but {model} has only {', '.join(names)}"
        flags = "--model_path" if logged else "--model_path and --model_variant"
        raise WrongCallError(f"{problem}; name the run's own {flags}")
    with ExitStack() as stack:
        originals = {name: weights_in(model / name, stack) for name in ([logged] if logged else names)}
        misfits = {name: misfit_of(trained, original) for name, original in originals.items()}
        if misfits[named] if named else all(misfits.values()):
            name = named or names[0]
            problem = f"the checkpoint is of another model or variant than {model / name}: {misfits[name]}"
            raise WrongCallError(f"{problem}; name the run's own --model_path")
        if logged:
            return logged
        distances = {name: _distance(trained, originals[name], model / name) for name in names if not misfits[name]}
    nearest, *others = sorted(distances, key=distances.__getitem__)
    rivals = [name for name in others if distances[name] <= 2 * distances[nearest]]
    if asked and (asked in (nearest, *rivals) or distances[nearest] > _UNRELATED):
        return asked
    if asked:
        raise WrongCallError(f"the checkpoint was trained from {nearest}, not {asked}; leave out --model_variant")
    if distances[nearest] > _UNRELATED:
        problem = f"the checkpoint's weights are far from those of {' and '.join(distances)} in {model}"
        raise WrongCallError(f"{problem}; name the run's own --model_path, or if this is it, its --model_variant")
    if rivals:
        raise WrongCallError(f"the checkpoint may be of {' or '.join([nearest, *rivals])}; add --model_variant")
    return nearest


def weights_in(folder: Path, stack: ExitStack) -> Weights:
    """Empty for a variant whose weights were not downloaded."""
    files = sorted(folder.glob("diffusion_pytorch_model*.safetensors"))
    weights: Weights = {}
    for file in files or sorted(folder.glob("diffusion_pytorch_model*.bin")):
        try:
            weights.update(list_weights(file, stack))
        except UnreadableError as error:
            raise WrongCallError(f"{file} {error}; download it again") from None
    return weights


def misfit_of(trained: Weights, original: Weights) -> str:
    if not original:
        return "that folder has no weights"
    for name in sorted(trained.keys() | original.keys()):
        if name not in trained or name not in original:
            return f"only the {'checkpoint' if name in trained else 'model'} has {name}"
        if trained[name].shape != original[name].shape:
            return f"{name} has shape {trained[name].shape}, not {original[name].shape}"
    return ""


def _distance(trained: Weights, original: Weights, folder: Path) -> float:
    names = sorted(name for name, each in trained.items() if len(each.shape) == 2 and each.kind in FLOATS)
    apart, size = 0.0, 0.0
    for name in names[:: max(len(names) // _MATRICES, 1)]:
        mine = np.nan_to_num(values_of(trained[name], _VALUES), posinf=0, neginf=0)  # writing tells of those
        try:
            theirs = values_of(original[name], _VALUES)
        except UnreadableError as error:
            raise WrongCallError(f"a file in {folder} {error}; download it again") from None
        apart, size = apart + float(np.square(mine - theirs).sum()), size + float(np.square(theirs).sum())
    return math.sqrt(apart / size) if size else math.inf
