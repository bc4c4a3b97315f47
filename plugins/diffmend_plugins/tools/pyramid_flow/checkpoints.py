"""Finds the trained weights in what the trainer wrote, and the flags that it logged."""

from __future__ import annotations

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Callable

from diffmend_plugins.tools.pyramid_flow.tensor_files import UnreadableError
from diffmend_plugins.tools.pyramid_flow.weight_files import list_weights
from diffmend_plugins.tools.reporting import WrongCallError

_TRAINED = ("pytorch_model_fsdp.bin", "pytorch_model.bin", "model.safetensors")
_AVERAGE, _LAST = "pytorch_model_ema.bin", "random_states_0.pkl"  # accelerate writes that one last


def weights_file(path: Path, average: bool, tell: Callable[[str], None]) -> Path:
    """Of a checkpoint, or of the newest whole one in an output folder."""
    if not path.is_dir():
        problem = "is not a folder" if path.exists() else "does not exist"
        raise WrongCallError(f"{path} {problem}; name a checkpoint's folder, or the run's --output_dir")
    folder = path if _trained(path) or (path / _AVERAGE).exists() else _newest(path, average, tell)
    file = folder / _AVERAGE if average else _trained(folder)
    if not file:
        raise WrongCallError(f"{folder} has only the averaged weights; add --ema, or name another checkpoint")
    if not file.exists():
        raise WrongCallError(f"{folder} has no {_AVERAGE}; leave out --ema, or train with --ema_update")
    return file


def _trained(folder: Path) -> Path | None:
    return next((folder / name for name in _TRAINED if (folder / name).exists()), None)


def _newest(output: Path, average: bool, tell: Callable[[str], None]) -> Path:
    folders = [each for each in output.iterdir() if re.fullmatch(r"checkpoint-\d+", each.name) and each.is_dir()]
    for folder in sorted(folders, key=lambda each: -int(each.name.partition("-")[2])):
        if not (flaw := _flaw(folder, average)):
            return folder
        tell(f"note: passing over {folder}, which was not saved in full: {flaw}")
    if folders:
        raise WrongCallError(f"{output} has no whole checkpoint; to try the weights of one, name its own folder")
    raise WrongCallError(
        f"{output} has neither {' nor '.join(_TRAINED[:2])} nor a folder checkpoint-STEP; "
        "name a checkpoint that was saved in full, or the run's --output_dir"
    )


def _flaw(folder: Path, average: bool) -> str:
    file = folder / _AVERAGE if average and (folder / _AVERAGE).exists() else _trained(folder)
    if not (file and (folder / _LAST).exists()):
        return f"it has no {_LAST if file else 'weights'}"
    try:
        with ExitStack() as stack:
            list_weights(file, stack)
    except UnreadableError as error:
        return f"{file.name} {error}"
    return ""


def logged_flags(checkpoint: Path) -> dict[str, str]:
    """Those on which all starts of the run agree. The trainer logs them for TensorBoard, its default."""
    logs = checkpoint.resolve().parent.glob("log/**/hparams.yml")
    starts = [set(re.findall(r"(?m)^(\w+): (\w+)$", log.read_text("utf-8-sig", "replace"))) for log in logs]
    return dict(set.intersection(*starts)) if starts else {}
