"""Turns a picture of any format into the RGB picture that its owner sees. Patches copy this into the scripts."""

from __future__ import annotations

from contextlib import suppress
from io import BytesIO

from PIL import Image
from PIL.ImageOps import exif_transpose


def as_shown(image: Image.Image) -> Image.Image:
    """The picture as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        name = getattr(image, "filename", "") or "A picture"
        raise ValueError(f"{name} has 32 bits a pixel, for which no value is known as white. Save it with 8 or 16.")
    image = exif_transpose(image)
    if image.mode.startswith("I"):  # `convert` would cut its 16 bits off at 255
        image = image.convert("I").point(lambda value: value / 257 + 0.5)
    elif image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms  # which some builds of Pillow lack

        with suppress(ImageCms.PyCMSError):  # as a viewer passes over a profile that does not fit
            inks, screen = BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
    elif image.mode.endswith("A") or "transparency" in image.info:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
