"""Reading a folder of training images that holds other files too."""

from __future__ import annotations

import warnings
from pathlib import Path

from PIL import Image


def list_image_files(folder: str | Path, allow_empty: bool = False) -> list[Path]:
    """List the folder's images. Other files are skipped with a warning, but a damaged image is an error."""
    images, skipped = [], []
    for path in Path(folder).iterdir():
        try:
            Image.open(path).close()
            images.append(path)
        except OSError as error:
            if not path.name.startswith(".") and path.suffix.lower() in Image.registered_extensions():
                raise ValueError(f"Cannot read the image {path}; replace or remove it.") from error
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
