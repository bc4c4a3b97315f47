"""What Pyramid-Flow's patches copy in, and the check of its data. All of it must run on Python 3.8 and torch 2.1."""
