"""The helpers that Pyramid-Flow's patches copy into its files. They must run on Python 3.8 and torch 2.1."""
