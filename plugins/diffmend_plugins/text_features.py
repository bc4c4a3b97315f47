"""Training Pyramid-Flow from precomputed text features.

The patches of `text-features` copy these functions into upstream's files, so they must run on Python 3.8 and torch 2.1.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import shlex
from typing import Any, Iterable, Iterator

import torch


def first_text_fea_path(anno_file: str) -> str:
    """The first feature file that the annotation file names. null_text_fea.pt lies beside it."""
    with open(anno_file, encoding="utf-8-sig") as lines:
        for row in map(json.loads, filter(str.strip, lines)):
            if row.get("text_fea"):
                return str(row["text_fea"])
    raise ValueError(f"No row of {anno_file} has a `text_fea` path. Add them, or train with --load_text_encoder.")


def with_empty_caption(batches: Iterable[dict[str, Any]], args: Any) -> Iterator[dict[str, Any]]:
    """Put the empty caption first, so that it is encoded and saved like any other. Dropped captions train on it."""
    batches = iter(batches)
    first = list(itertools.islice(batches, 1))
    if args.rank == 0:
        folder = os.path.dirname(first_text_fea_path(args.anno_file))
        os.makedirs(folder or ".", exist_ok=True)
        path = os.path.join(folder, "null_text_fea.pt")
        yield {**(first[0] if first else {}), "text": [""], "output": [path]}  # with whatever else a batch holds
        print(f"Saved the null embedding to {path}")
    if not args.null_only:
        yield from itertools.chain(first, batches)


def count_text_tokens(anno_file: str) -> int | None:
    """How many tokens a row's features have. The first rows may be bad, which the dataset deals with."""
    with open(anno_file, encoding="utf-8-sig") as lines:
        for line in itertools.islice(lines, 100):
            with contextlib.suppress(Exception):
                features = torch.load(json.loads(line)["text_fea"], map_location="cpu", weights_only=True)
                return int(features["prompt_attention_mask"].shape[-1])
    return None


def load_null_text_embeds(args: Any, dit_config: Any) -> dict[str, torch.Tensor]:
    """Load the text features of the empty caption, or stop with the command that makes them."""
    path, anno_file, length = args.null_text_fea, getattr(args, "anno_file", ""), None
    try:
        if anno_file:
            path = path or os.path.join(os.path.dirname(first_text_fea_path(anno_file)), "null_text_fea.pt")
            length = count_text_tokens(anno_file)
    except Exception as error:
        if not path:
            raise SystemExit(f"Cannot find the text features: {error}") from None
    try:
        null: dict[str, torch.Tensor] = torch.load(path, map_location="cpu", weights_only=True)
        if null.get("format_version", 1) != 1:
            raise ValueError(f"it has format version {null['format_version']}, and this script reads version 1")
        length = length or null["prompt_attention_mask"].shape[-1]
        for key, shape in (
            ("prompt_embed", (length, dit_config.joint_attention_dim)),
            ("prompt_attention_mask", (length,)),
            ("pooled_prompt_embed", (dit_config.pooled_projection_dim,)),
        ):
            if tuple(null[key].shape) not in (shape, (1, *shape)):
                raise ValueError(f"{key} has shape {tuple(null[key].shape)}, but this run needs {shape}")
            if not null[key].isfinite().all():
                raise ValueError(f"{key} is not finite")
            if not null[key].any():
                print(f"WARNING: {key} in {path} is all zeros, which is not the encoding of the empty caption")
    except Exception as error:
        command = ["torchrun", "--nproc_per_node", "1", "tools/extract_text_features.py", "--null_only"]
        for name in ("model_name", "model_path", "model_dtype", "anno_file"):
            command += [f"--{name}", str(getattr(args, name, "") or name.upper())]
        raise SystemExit(
            f"Cannot use '{path}' as the null embedding for dropped captions ({type(error).__name__}: {error}).\n"
            "Name another with --null_text_fea, turn dropout off with --cfg_rate 0, "
            f"or make null_text_fea.pt beside the first row's features:\n  {shlex.join(command)}"
        ) from None
    return null
