"""Where diffmend's own files lie, in a clone and in an installed wheel."""

from __future__ import annotations

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_INSTALLED = (_PACKAGE / "data").is_dir()
_DATA = _PACKAGE / "data" if _INSTALLED else _PACKAGE.parent

PATCHES = _DATA / "patches"
PINS = _DATA / "upstream_pins.txt"
PLUGINS = _PACKAGE.parent if _INSTALLED else _PACKAGE.parent / "plugins"
SOURCE_TREE = None if _INSTALLED else _PACKAGE.parent


def cache_folder() -> Path:
    chosen = os.environ.get("DIFFMEND_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(base).expanduser().absolute() / "diffmend"
