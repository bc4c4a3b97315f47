"""Edits that people might make to upstream's scripts, each aimed at what one patch assumes. A model wrote them.

Every edited script works before the fixes. Each module has its `EDITS`.
"""

from importlib import import_module
from pkgutil import iter_modules


def all_edits():
    modules = [import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__)]
    return [case for module in modules for case in module.EDITS]
