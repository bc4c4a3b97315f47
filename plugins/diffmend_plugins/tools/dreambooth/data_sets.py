"""Lists the images and captions that a DreamBooth script would read from --dataset_name."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, Iterator

from diffmend_plugins.tools.images.listing import (
    Entry,
    Finding,
    Listing,
    ignored_captions,
    left_out,
    shortest,
    visible_files,
)
from diffmend_plugins.tools.images.pictures import is_image_name
from diffmend_plugins.tools.reporting import WrongCallError

CAPTION_ADVICE = (
    "`apply --with text-captions` has it read the .txt files in --instance_data_dir, "
    "or put them into a metadata.jsonl, and pass --dataset_name and --caption_column"
)


def of_data_set(name: str, args: Namespace) -> Listing:
    try:
        import datasets
    except ImportError:
        raise WrongCallError("a data set needs `pip install datasets`, here as in training") from None
    datasets.disable_progress_bars()
    try:
        rows = datasets.load_dataset(name, args.dataset_config_name, cache_dir=args.cache_dir)["train"]
    except Exception as error:  # the script would end in the same one
        reason = " ".join(f"{type(error).__name__}: {error.__cause__ or error}".split())
        raise WrongCallError(f"cannot load the data set {name} ({reason}); check its path and metadata") from None
    shown = [args.image_column or rows.column_names[0], *filter(None, [args.cond_image_column])]
    for column in (*shown, *filter(None, [args.caption_column])):
        if column not in rows.column_names or (column in shown) != isinstance(rows.features[column], datasets.Image):
            what = "images" if column in shown else "captions"
            known = ", ".join(rows.column_names)
            raise WrongCallError(f"{name} has no column of {what} named {column!r}; name one of {known}")
    for column in shown:
        rows = rows.cast_column(column, datasets.Image(decode=False))
    texts = [column for column, kind in rows.features.items() if getattr(kind, "dtype", "").endswith("string")]
    findings = []
    if texts and not args.caption_column:
        advice = f"every image is trained on --instance_prompt; add --caption_column {texts[0]}"
        findings.append(Finding(name, "ignored captions", advice))
    if os.path.isdir(name):
        findings += _left_out(Path(name), rows, shown, bool(args.caption_column))
    return Listing(len(rows) * len(shown), _entries(name, rows, shown, args.caption_column), findings)


def _entries(name: str, rows: Any, columns: list[str], caption_column: str | None) -> Iterator[Entry]:
    for number, row in enumerate(rows):
        for column in columns:
            stored = row[column] or {"bytes": b"", "path": None}
            is_file = stored["bytes"] is None
            place = shortest(stored["path"]) if is_file else f"{name}, row {number}, {column}"
            caption = row.get(caption_column) if column == columns[0] else None
            needs_caption = bool(caption_column) and column == columns[0]
            yield Entry(place, Path(stored["path"]) if is_file else stored["bytes"], caption, needs_caption, True)


def _left_out(folder: Path, rows: Any, columns: list[str], has_captions: bool) -> list[Finding]:
    """An image in another split's folder is left out too."""
    paths = visible_files(folder)
    images = list(filter(is_image_name, paths))
    findings = [] if has_captions else ignored_captions(folder, images, paths, CAPTION_ADVICE)
    listed = set()
    for row in rows.select_columns(columns):
        for cell in row.values():
            if cell and cell["bytes"] is None:
                listed.add(os.path.realpath(cell["path"]))
    return findings + left_out(images, listed)
