"""Checks Pyramid-Flow's data, and exports its checkpoints. All of it must run on Python 3.8 and torch 2.1.

`export.py` is the way in to the export, and `diffmend_plugins.pyramid_flow.check` to the check.
"""
