"""Looks at one image file, and decodes no more of it than it must."""

from __future__ import annotations

import hashlib
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, cast

from PIL import Image, UnidentifiedImageError

_ORIENTATION = 0x0112


class Picture(NamedTuple):
    error: str = ""
    digest: bytes = b""
    size: tuple[int, int] = (0, 0)
    is_rotated: bool = False  # or mirrored, by its EXIF tag
    is_transparent: bool = False
    is_sideways: bool = False  # that tag swaps the sides of `size`
    is_clipped: bool = False  # it has values above 255, which converting it to RGB cuts off
    has_32_bits: bool = False  # so that no value is known as white
    has_inks: bool = False  # it is CMYK with a profile, which converting it to RGB ignores


def is_image_name(path: Path) -> bool:
    return not path.name.startswith(".") and Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN


def look_at(source: Path | bytes) -> Picture:
    try:
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            image = Image.open(file)
            size, has_alpha = image.size, image.mode.endswith("A") or "transparency" in image.info
            # A PNG's own `getexif` would decode it.
            orientation = Image.Image.getexif(image).get(_ORIENTATION)
            is_rotated = orientation in range(2, 9)
            is_sideways = orientation in range(5, 9) and image.format != "TIFF"  # whose size Pillow has swapped
            is_deep = image.mode.startswith(("I", "F"))
            if image.format == "PNG" and not (has_alpha or is_deep):
                image.verify()  # by its checksums
            else:
                image.draft(None, (1, 1))
                image.load()
            is_transparent = has_alpha and any(image.convert("RGBA").getchannel("A").histogram()[:255])
            is_clipped = is_deep and cast(float, image.convert("F").getextrema()[1]) > 255
            file.seek(0)
            digest = hashlib.sha256(file.read()).digest()
            has_32_bits = image.mode == "F" or (image.mode == "I" and image.format == "TIFF")
            has_inks = image.mode == "CMYK" and bool(image.info.get("icc_profile"))
            return Picture(
                "", digest, size, is_rotated, is_transparent, is_sideways, is_clipped, has_32_bits, has_inks
            )
    except UnidentifiedImageError:
        return Picture("it is in no format that Pillow reads")
    except Exception as error:  # each decoder has its own
        return Picture(getattr(error, "strerror", None) or str(error) or type(error).__name__)
