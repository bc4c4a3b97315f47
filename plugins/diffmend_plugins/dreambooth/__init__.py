"""The helpers that the optional DreamBooth patches copy into the scripts."""
