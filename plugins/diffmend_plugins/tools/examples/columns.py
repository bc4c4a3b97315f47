"""Finds the columns that a command names, and says where one is missing or holds something that the script cannot use."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any, NamedTuple

from diffmend_plugins.tools.examples.script import Script
from diffmend_plugins.tools.images.listing import METADATA, Finding, ignored_captions
from diffmend_plugins.tools.images.pictures import is_image_name
from diffmend_plugins.tools.reporting import NotCheckedError

TARGET_FLAGS = ("image_column", "edited_image_column")
CONTROL_FLAGS = ("conditioning_image_column", "original_image_column")
CAPTION_FLAGS = ("caption_column", "edit_prompt_column")


class Columns(NamedTuple):
    """Each is the name of a column, by the flag that names it."""

    pictures: dict[str, str]  # first the one that the model learns to draw, then any control or source image
    captions: dict[str, str]


def columns_of(args: Namespace, script: Script) -> Columns:
    def named(flags: tuple[str, ...]) -> dict[str, str]:
        columns = {flag: getattr(args, flag) for flag in flags if flag in script.defaults}
        for flag, column in columns.items():
            if column is None:
                raise NotCheckedError(f"the default of --{flag} is not written in {args.script}; give that flag")
        return columns

    targets = named(TARGET_FLAGS)
    if not targets:
        raise NotCheckedError(f"{args.script} is no copy of a script that check knows; look its data over yourself")
    return Columns({**targets, **named(CONTROL_FLAGS)}, named(CAPTION_FLAGS))


def holds_pictures(feature: Any) -> bool:
    return type(feature).__name__ == "Image"


def holds_text(feature: Any) -> bool:
    return type(feature).__name__ == "Value" and "string" in feature.dtype


def of_columns(place: str, features: Any, columns: Columns, script: Script) -> list[Finding]:
    findings = []
    known = f"the columns are {', '.join(features)}"
    for flag, column in {**columns.pictures, **columns.captions}.items():
        if column not in features:
            findings.append(Finding(place, "no column", f"there is no {column!r}; {known}, so set --{flag} or add it"))
        elif flag in columns.captions:
            if not _may_hold_captions(features[column]):
                findings.append(Finding(place, "wrong column", f"{column!r} holds no text; {known}, so set --{flag}"))
        elif holds_text(features[column]):
            if not (script.opens_paths or script.casts_paths):
                key = "file_name" if column == "image" else f"{column}_file_name"
                advice = f"if it holds paths, call it {key} in a metadata.jsonl, or else set --{flag}"
                message = f"the script gets {column!r} as text, and stops since it needs pictures; {advice}"
                findings.append(Finding(place, "wrong column", message))
        elif not holds_pictures(features[column]):
            findings.append(Finding(place, "wrong column", f"{column!r} holds no pictures; {known}, so set --{flag}"))
    return findings


def _may_hold_captions(feature: Any) -> bool:
    """A list, or a column of mixed types, is judged row by row."""
    return holds_text(feature) or type(feature).__name__ not in ("Value", "Image", "ClassLabel")


def unread_metadata(folder: Path, files: list[Path]) -> list[Finding]:
    """Find the files that the user may have meant to give the missing columns."""
    advice = "put them into a metadata.jsonl, with file_name and text in each row"
    findings = ignored_captions(folder, filter(is_image_name, files), files, advice)
    for file in files:
        if file.name.lower().startswith("metadata.") and file.name not in METADATA:
            message = f"`datasets` reads only {', '.join(METADATA)}; rename it, in lower case"
            findings.append(Finding(file, "ignored captions", message))
    return findings
