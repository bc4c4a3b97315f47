"""Says where diffmend's own files lie: its patches, pins and plugins, its cache, and its folder inside a checkout.

In a clone they lie beside the package. In an installed wheel they lie in `diffmend/data`.
"""

from __future__ import annotations

import os
from pathlib import Path

ENGINE = Path(__file__).resolve().parent.parent
_INSTALLED = (ENGINE / "data").is_dir()
DATA = ENGINE / "data" if _INSTALLED else ENGINE.parent  # laid out as the top of a clone is

PATCHES = DATA / "patches"
PINS = DATA / "upstream_pins.txt"
PLUGINS = ENGINE.parent if _INSTALLED else DATA / "plugins"
RECORD_FOLDER = ".diffmend"


def cache_folder() -> Path:
    chosen = os.environ.get("DIFFMEND_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(base).expanduser().absolute() / "diffmend"


def path_fault(name: str) -> str:
    """Return why a patch or a record may not name this path, or an empty string."""
    parts = name.split("/")
    if any(part in ("", ".", "..") for part in parts) or any(character in name for character in "\\:\0"):
        return (
            f"the path '{name}' may leave the checkout; write it from the checkout's root, with '/' and without '..'"
        )
    if any(part.lower().rstrip(". ") in (".git", RECORD_FOLDER) for part in parts):
        return f"the path '{name}' lies in a folder that belongs to git or to diffmend"
    return ""
