"""Writes a picture in each of the formats that people really have, such that it looks as it would in plain RGB."""

from __future__ import annotations

from pathlib import Path

from PIL import ExifTags, Image

FORMATS = ("16-bit", "palette", "CMYK", "transparent", "transparent palette", "rotated")


def picture(size: int, grey: int) -> Image.Image:
    """That grey, with a white top. So it has another look when it is turned, and the same when it is mirrored."""
    image = Image.new("L", (size, size), grey)
    image.paste(255, (0, 0, size, size // 4))
    return image


def save_as(kind: str, image: Image.Image, path: Path) -> None:
    """What is white becomes transparent in the formats that have that, with black beneath it."""
    hidden = image.point(lambda value: 0 if value == 255 else value)
    if kind == "16-bit":
        image.convert("I").point(lambda value: value * 257).convert("I;16").save(path)
    elif kind == "palette":
        image.convert("RGB").quantize().save(path)
    elif kind == "CMYK":
        image.convert("CMYK").save(path, "JPEG", quality=100)
    elif kind == "transparent":
        hidden.putalpha(hidden.point(lambda value: 255 if value else 0))
        hidden.convert("RGBA").save(path)
    elif kind == "transparent palette":
        hidden.convert("P").save(path, transparency=0)
    else:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6  # as a phone that was held upright saves it
        image.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif)
