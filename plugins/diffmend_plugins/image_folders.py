"""Reading a folder of training images that holds other files too.

Patches copy these functions into the scripts, and DreamBooth's `check` calls them, so that both read a folder alike.
"""

from __future__ import annotations

import warnings
from pathlib import Path

from PIL import Image


def is_image_file(path: Path) -> bool:
    """Tell an image by its content. A file that is named like one, and is none, is an error."""
    try:
        Image.open(path).close()
    except OSError as error:
        if not path.name.startswith(".") and Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN:
            raise ValueError(f"Cannot read the image {path}; replace or remove it.") from error
        return False
    return True


def list_image_files(folder: str | Path, allow_empty: bool = False) -> list[Path]:
    """List the folder's images. Other files are skipped with a warning, but a damaged image is an error."""
    images, skipped = [], []
    for path in Path(folder).iterdir():
        if is_image_file(path):
            images.append(path)
        else:
            skipped.append(path.name)
    if skipped:
        warnings.warn(
            f"Skipping {len(skipped)} entries of {folder} that are not images, such as {sorted(skipped)[:5]}. "
            "By default, captions are read only from a metadata.jsonl, with --dataset_name and --caption_column.",
            stacklevel=2,
        )
    if not images and not allow_empty:
        raise ValueError(f"There is no image in {folder}. Put the images directly in that folder.")
    return images


def find_caption_files(folder: Path) -> dict[str, Path]:
    """The folder's .txt files, by the stem that each shares with its image."""
    return {file.stem: file for file in folder.glob("*.[tT][xX][tT]")}


def read_caption(file: Path) -> str:
    try:
        return " ".join(file.read_text("utf-8-sig").split())
    except UnicodeDecodeError as error:
        raise ValueError(f"Cannot read the caption {file}; save it as UTF-8.") from error
