"""What the proofs of diffusers' scripts share: how one fails on the stock script, and what it asks of a cell."""

import pytest

UNSCALE = "Attempting to unscale FP16 gradients"


def fails(match, error="AssertionError", **options):
    return pytest.mark.fails_on_stock(error, match, **options)


def assert_no(cell, *kinds):
    """The run ended, every check could judge it, and those of these kinds found nothing."""
    assert cell["state"] in ("ok", "fault"), cell["text"]
    assert not any(cell[kind] for kind in kinds), cell["text"]
    assert cell["gaps"] == [], cell["text"]
