"""Lays out the first pictures of each trial: what was asked for, and what the stock and the patched script gave."""

from __future__ import annotations

from typing import Mapping

from PIL import Image, ImageDraw

from harm.shapes import draw
from harm.trials import TRIALS, Sampled

_CELL, _SIDE, _COLUMNS, _LEFT, _TOP = 52, 48, 4, 170, 28
_BLOCK = _COLUMNS * _CELL + 20
_ROW = _CELL + 18


def draw_grid(rows: Mapping[str, tuple[Sampled, Sampled]]) -> Image.Image:
    sheet = Image.new("RGB", (_LEFT + 3 * _BLOCK, _TOP + len(rows) * _ROW), "white")
    pen = ImageDraw.Draw(sheet)
    for block, heading in enumerate(["a right answer", "stock script", "with the fix"]):
        pen.text((_LEFT + block * _BLOCK, 4), heading, "black", font_size=15)
    for row, (fault, (stock, patched)) in enumerate(rows.items()):
        top = _TOP + row * _ROW
        pen.text((8, top + 14), fault, "black", font_size=15)
        for column in range(_COLUMNS):
            question = TRIALS[fault].asked()[column]
            left = _LEFT + column * _CELL
            pen.text((left, top + _SIDE + 1), question.prompt, "black", font_size=9)
            for block, picture in enumerate([draw(question.answers[0]), stock[column][0], patched[column][0]]):
                sheet.paste(picture.resize((_SIDE, _SIDE)), (left + block * _BLOCK, top))
    return sheet
