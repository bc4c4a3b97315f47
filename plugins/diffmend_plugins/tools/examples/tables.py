"""Lists the rows of a loaded data set, and finds the images of its folder that are in none."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Iterator

from diffmend_plugins.tools.examples.columns import Columns, holds_pictures, holds_text
from diffmend_plugins.tools.examples.script import Script
from diffmend_plugins.tools.images.listing import Entry, Finding, left_out, shortest
from diffmend_plugins.tools.images.pictures import is_image_name
from diffmend_plugins.tools.reporting import NotCheckedError


def entries_of(place: str, rows: Any, columns: Columns, script: Script) -> Iterator[Entry]:
    """Yield each row's pictures in turn. The first has the row's caption."""
    caption_column = next(iter(columns.captions.values()), None)
    upright = [column for column, feature in rows.features.items() if holds_pictures(feature) or script.casts_paths]
    rows = _undecoded(rows.select_columns(list({*columns.pictures.values(), *columns.captions.values()})))
    for number, row in enumerate(rows):
        for position, column in enumerate(columns.pictures.values()):
            source = _source_of(row[column])
            where = f"{place}, row {number}, {column}"
            if isinstance(source, Path):
                where += f" ({shortest(str(source))})"
            has_caption = position == 0 and caption_column is not None
            yield Entry(where, source, row[caption_column] if has_caption else None, has_caption, column in upright)


def _undecoded(rows: Any) -> Any:
    import datasets

    for column, feature in rows.features.items():
        if holds_pictures(feature):
            rows = rows.cast_column(column, datasets.Image(decode=False))
    return rows


def _source_of(cell: Any) -> Path | bytes:
    """An empty cell gives no bytes."""
    if not cell:
        return b""
    if isinstance(cell, str):
        return Path(cell)
    if cell["bytes"] is not None:
        return bytes(cell["bytes"])
    if "://" in (cell["path"] or ""):
        raise NotCheckedError(f"{cell['path']} is in an archive or on a server; put the pictures into a plain folder")
    return Path(cell["path"]) if cell["path"] else b""


def of_other_splits(place: str, splits: Any) -> list[Finding]:
    findings = []
    for name, rows in splits.items():
        if name != "train":
            reason = "`datasets` tells a split by words such as test or val in the names of files and folders"
            message = f"the script trains on the split train alone, and not on the {len(rows):,} in {name}; {reason}"
            findings.append(Finding(place, "other split", message, is_note="train" in splits))
    return findings


def in_no_row(files: list[Path], splits: Any, columns: Columns) -> list[Finding]:
    """A picture in a column that this command does not use, or in another split, has its row."""
    listed: set[str] = set()
    for rows in splits.values():
        names = []
        for name, feature in rows.features.items():
            if holds_pictures(feature) or (holds_text(feature) and name in columns.pictures.values()):
                names.append(name)
        for row in _undecoded(rows.select_columns(names)):
            sources = map(_source_of, row.values())
            listed.update(os.path.realpath(source) for source in sources if isinstance(source, Path))
    return left_out(filter(is_image_name, files), listed)
