"""Loads a command's local data set with the call that its script makes. It downloads nothing, and runs no loading script."""

from __future__ import annotations

import glob
import json
import os
from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

from diffmend_plugins.tools.examples.script import Script
from diffmend_plugins.tools.images.listing import visible_files
from diffmend_plugins.tools.reporting import NotCheckedError, WrongCallError

_BUILDERS = ("imagefolder", "json", "csv", "parquet", "arrow", "webdataset")  # names that `datasets` knows by itself


class Source(NamedTuple):
    place: str  # the folder or file, as the user wrote it
    path: str  # the first argument of `load_dataset`
    settings: dict[str, object]  # and the others


def source_of(args: Namespace, script: Script) -> Source:
    if args.jsonl_for_train and script.loads_jsonl:
        if not glob.glob(args.jsonl_for_train, recursive=True):
            raise NotCheckedError(f"there is no file {args.jsonl_for_train}; paths start at the current folder")
        return Source(args.jsonl_for_train, "json", {"data_files": args.jsonl_for_train})
    if args.dataset_name and script.loads_name:
        return _named(args, script)
    if args.train_data_dir and script.loads_image_folder:
        folder = _local(args.train_data_dir)
        return Source(folder, "imagefolder", {"data_files": {"train": os.path.join(folder, "**")}})
    if args.train_data_dir and script.loads_folder:
        return Source(args.train_data_dir, _without_loading_script(_local(args.train_data_dir)), {})
    if args.dataset_name or args.train_data_dir or args.jsonl_for_train:
        raise NotCheckedError(f"{args.script} does not load this data as a covered script does; look it over yourself")
    flags = [f"--{name}" for name in ("dataset_name", "train_data_dir", "jsonl_for_train") if name in script.defaults]
    raise WrongCallError(f"the command names no data; add {' or '.join(flags)}")


def _named(args: Namespace, script: Script) -> Source:
    name, inner = args.dataset_name, args.train_data_dir if script.passes_data_dir else None
    settings = {"name": args.dataset_config_name, "data_dir": inner}
    if name in _BUILDERS and inner:
        return Source(_local(inner), name, settings)
    _without_loading_script(_local(name))
    return Source(_local(os.path.join(name, inner)) if inner else name, name, settings)


def _local(name: str) -> str:
    if not os.path.isdir(name):
        advice = "paths start at the current folder, and a data set of the Hub must be downloaded into a folder first"
        raise NotCheckedError(f"{name} is no folder here; {advice}")
    return name


def _without_loading_script(folder: str) -> str:
    file = Path(folder, f"{Path(folder).name}.py")
    if file.is_file():
        advice = "take it out, and give the folder a metadata.jsonl"
        raise NotCheckedError(f"{file} is a loading script, which `datasets` 4 and later refuse; {advice}")
    return folder


def load(source: Source, cache_dir: str | None) -> Any:
    """Return the splits."""
    try:
        import datasets
    except ImportError:
        raise WrongCallError("a data set needs `pip install datasets`, here as in training") from None
    datasets.disable_progress_bars()
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # or it tells a server of each local load
    try:
        splits = datasets.load_dataset(source.path, cache_dir=cache_dir, **source.settings)
        for rows in splits.values():
            rows.data.validate(full=True)  # Arrow takes in text that is not UTF-8, and fails when it is read
    except Exception as error:  # the script would end in the same one
        reason = " ".join(f"{type(error).__name__}: {error.__cause__ or error}".split())
        advice = _fault_in_text(Path(source.place)) or "check its files and metadata"
        raise NotCheckedError(f"cannot load {source.place}, and nor can the script ({reason}); {advice}") from None
    return splits


def _fault_in_text(place: Path) -> str:
    """The errors of `datasets` seldom name the file or the line."""
    for file in visible_files(place) if place.is_dir() else [place]:
        if file.suffix not in (".jsonl", ".csv") or not file.is_file() or not os.access(file, os.R_OK):
            continue
        with file.open("rb") as lines:
            for number, line in enumerate(lines, 1):
                try:
                    text = line.decode("utf-8-sig")
                    if file.suffix == ".jsonl" and text.strip():
                        json.loads(text)
                except UnicodeDecodeError:
                    return f"line {number} of {file} is not UTF-8, so save the file as that"
                except ValueError:
                    return f"line {number} of {file} is no JSON, so write one whole row on each line"
    return ""
