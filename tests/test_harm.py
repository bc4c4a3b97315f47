"""The program that scores the pictures of benchmarks/bench_harm.py."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from benchmarks.harm.shapes import ALL, SIZE, Figure, draw, read


def test_every_figure_is_read_even_when_blurred():
    for figure in ALL:
        assert read(draw(figure)) == figure
        assert read(draw(figure).filter(ImageFilter.GaussianBlur(0.5))) == figure


def test_what_is_not_one_figure_is_read_as_none():
    ring, other = Figure("red", "ring", (0, 0)), Figure("red", "ring", (16, 16))
    static = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), dtype=np.uint8)
    pictures = [
        Image.new("RGB", (SIZE, SIZE)),
        Image.new("RGB", (SIZE, SIZE), "red"),
        Image.fromarray(static),
        ImageChops.add(draw(ring), draw(other)),
        Image.blend(draw(ring), draw(other), 0.5),
    ]
    assert [read(picture) for picture in pictures] == [None] * len(pictures)
