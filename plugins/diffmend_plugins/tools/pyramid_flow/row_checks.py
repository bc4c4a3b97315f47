"""Finds what is wrong with one row of a video annotation file, and with the files that it names."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple

from diffmend_plugins.tools.pyramid_flow.clips import doubts_about
from diffmend_plugins.tools.pyramid_flow.tensor_files import Tensor, UnreadableError, read_tensors

LATENT_SIZES = {"384p": (48, 80), "768p": (96, 160)}


class Expected(NamedTuple):
    resolution: str
    widths: tuple[int, int] | None  # of the embeddings and of the pooled vector; None if no features are needed
    latent_frames: int = 16


class Verdict(NamedTuple):
    problems: list[str]
    tokens: int = 0
    # For each key that names a file: its path, and what it is made from.
    claims: tuple[tuple[str, str, str], ...] = ()
    doubts: tuple[tuple[str, str], ...] = ()  # about its video: the kind, and the finding


def check_row(expected: Expected, line: str) -> Verdict:
    try:
        line.encode()
        row = json.loads(line)
    except UnicodeError:
        return Verdict(["is not UTF-8; save the file as UTF-8"])
    except (ValueError, RecursionError) as error:
        return Verdict([f"is not JSON ({getattr(error, 'msg', error)}); each row is one object on one line"])
    if not isinstance(row, dict):
        return Verdict(["is not a JSON object; each row is one object on one line"])
    keys = ("text", "latent", "text_fea") if expected.widths else ("text", "latent")
    lacking = [key for key in keys if not isinstance(row.get(key), str) or (key != "text" and not row[key])]
    problems = [f"has no string `{key}`" for key in lacking]
    tokens = frames = 0
    claims = []
    if "latent" not in lacking:
        found, frames = check_latent(row["latent"], expected.resolution)
        problems += [f"{row['latent']} {each}" for each in found]
        if "video" in row:
            claims.append(("video", os.path.normpath(row["latent"]), repr((row["video"], row.get("frames")))))
    if expected.widths and "text_fea" not in lacking:
        found, tokens = check_features(row["text_fea"], expected.widths)
        problems += [f"{row['text_fea']} {each}" for each in found]
        if "text" not in lacking:
            claims.append(("text", os.path.normpath(row["text_fea"]), row["text"]))
    return Verdict(problems, tokens, tuple(claims), tuple(doubts_about(row, expected.latent_frames, frames)))


def check_latent(path: str, resolution: str) -> tuple[list[str], int]:
    """The file's problems, and its number of frames if there are none."""
    try:
        latent = read_tensors(path)
    except UnreadableError as error:
        return [str(error)], 0
    if not isinstance(latent, Tensor):
        return [f"holds a {type(latent).__name__}, not a tensor"], 0
    height, width = LATENT_SIZES[resolution]
    frames = max((1, *latent.shape[-3:-2]))
    if not _fits(latent, (16, frames, height, width)):
        return [f"has shape {latent.shape}, but {resolution} needs (1, 16, frames, {height}, {width})"], 0
    flaw = latent.flaw()
    if flaw:
        return [f"has {flaw}"], 0
    return [], frames


def check_features(path: str, widths: tuple[int, int], is_null: bool = False) -> tuple[list[str], int]:
    """The file's problems, and its number of tokens if there are none."""
    try:
        saved = read_tensors(path, is_always_safe=is_null)
    except UnreadableError as error:
        return [str(error)], 0
    if not isinstance(saved, dict):
        return [f"holds a {type(saved).__name__}, not a dict of features"], 0
    if saved.get("format_version", 1) != 1:
        return [f"has format version {saved['format_version']}, and this check reads version 1"], 0
    mask: Any = saved.get("prompt_attention_mask")
    tokens = mask.shape[-1] if isinstance(mask, Tensor) and mask.shape else 128
    shapes = {
        "prompt_embed": (tokens, widths[0]),
        "prompt_attention_mask": (tokens,),
        "pooled_prompt_embed": widths[1:],
    }
    problems = []
    for key, shape in shapes.items():
        tensor = saved.get(key)
        if not isinstance(tensor, Tensor):
            problems.append(f"has no tensor `{key}`")
        elif not _fits(tensor, shape):
            problems.append(f"has a `{key}` of shape {tensor.shape}, but the model and the mask need {(1, *shape)}")
        elif flaw := tensor.flaw():
            problems.append(f"has {flaw} in `{key}`")
    return problems, 0 if problems else tokens


def _fits(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    return tensor.shape in (shape, (1, *shape))
