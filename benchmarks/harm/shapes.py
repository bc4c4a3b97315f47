"""Draws pictures of one coloured shape in a corner, and reads from a generated picture which of them it shows."""

from __future__ import annotations

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

SIZE = 32
COLOURS = {"red": (230, 30, 30), "green": (30, 200, 30), "blue": (40, 80, 240), "yellow": (240, 220, 30)}
NEW_COLOUR = "pink"  # only the VAE has seen it, so it is a subject that DreamBooth can teach
SHAPES = ("ring", "square", "cross")
CORNERS = ((0, 0), (16, 0), (0, 16), (16, 16))
_PAINTS = {**COLOURS, NEW_COLOUR: (240, 110, 230), "white": (255, 255, 255)}


class Figure(NamedTuple):
    colour: str
    shape: str
    corner: tuple[int, int]

    @property
    def caption(self) -> str:
        return f"{self.colour} {self.shape}"


KNOWN = [Figure(*each) for each in product(COLOURS, SHAPES, CORNERS)]
ALL = [Figure(*each) for each in product(_PAINTS, SHAPES, CORNERS)]


@cache
def draw(figure: Figure) -> Image.Image:
    cell = Image.new("RGB", (16, 16))
    pen, paint = ImageDraw.Draw(cell), _PAINTS[figure.colour]
    if figure.shape == "ring":
        pen.ellipse((1, 1, 14, 14), outline=paint, width=3)
    elif figure.shape == "square":
        pen.rectangle((2, 2, 13, 13), fill=paint)
    else:
        pen.rectangle((6, 1, 9, 14), fill=paint)
        pen.rectangle((1, 6, 14, 9), fill=paint)
    picture = Image.new("RGB", (SIZE, SIZE))
    picture.paste(cell, figure.corner)
    return picture


def read(picture: Image.Image) -> Figure | None:
    """Returns the nearest figure, if the picture is at least twice as near to it as a blank picture would be."""

    def distance(figure: Figure, pixels: object) -> float:
        return float(np.linalg.norm(np.asarray(draw(figure), float) - np.asarray(pixels, float)))

    nearest = min(ALL, key=lambda figure: distance(figure, picture))
    return nearest if 2 * distance(nearest, picture) <= distance(nearest, 0) else None
