"""Tells from a script's text how it reads a folder of images, which depends on its release and on the fixes that are in."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from diffmend_plugins.tools.reporting import WrongCallError


class Reading(NamedTuple):
    """The defaults are those of today's stock DreamBooth scripts."""

    turns_images: bool = True  # by their EXIF tag
    skips_strays: bool = False  # the patches stray-files and image-files
    reads_text_captions: bool = False  # text-captions
    shows_pictures: bool = False  # picture-formats
    has_background: bool = False  # alpha-background
    # What --caption_column does beside --instance_data_dir, where a stock script ignores it:
    refuses_caption_column: bool = False  # caption-column
    loads_folder_as_data_set: bool = False  # image-files


def text_of(script: Path) -> str:
    try:
        return script.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise WrongCallError(f"cannot read --script {script} ({error.strerror}); check its path") from None


def reading_of(script: Path) -> Reading:
    code = re.sub(r"(?m)^\s*#.*", "", text_of(script))

    def calls(function: str) -> bool:
        return bool(re.search(rf"(?<!def )\b{function}\(", code))

    return Reading(
        turns_images=calls("exif_transpose") or calls("as_shown"),
        shows_pictures=calls("as_shown"),
        skips_strays=calls("list_image_files"),
        reads_text_captions=calls("read_text_captions"),
        has_background=calls("lay_over"),
        refuses_caption_column="`--caption_column` needs a dataset" in code,
        loads_folder_as_data_set=bool(re.search(r"\.dataset_name\b.* = \w+\.instance_data_dir\b", code)),
    )
