"""Checks the data of ControlNet, text-to-image and the other examples before they train. `check.py` is the way in."""
