"""Checks the images and captions of a DreamBooth run before it trains. `check.py` is the way in."""
