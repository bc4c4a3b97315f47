"""Looks through a data set's table before training, and names what is wrong. Patches copy this into the scripts."""

from __future__ import annotations

from typing import Any


def check_rows(rows: Any, caption_column: str, *picture_columns: str) -> None:
    """Refuse a table that training would stop at. No picture is decoded."""
    for column in picture_columns:
        if getattr(rows.features[column], "dtype", "") in ("string", "large_string"):
            raise ValueError(f"The column '{column}' holds text, not pictures. Name it '{column}_file_name'.")
    for column in (caption_column, *picture_columns):
        values = rows.data.column(column)
        if values.null_count:
            row = values.is_null().index(True).as_py()
            files = [
                cell.get("path") for cell in rows.data.slice(row, 1).to_pylist()[0].values() if isinstance(cell, dict)
            ]
            raise ValueError(f"Row {row} of the data {files} has no '{column}'. Fill that in, or remove the row.")
