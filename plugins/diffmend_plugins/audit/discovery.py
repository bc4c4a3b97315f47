"""Finds the families, tasks and checks by their files, so that a new one needs no entry in any list."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from diffmend_plugins.audit import checks, families, tasks
from diffmend_plugins.audit.scenarios import Scenario


def _named_in(origin: str, folder: list[str]) -> str | None:
    """Return the module with the longest name that the script's name has, as whole words."""
    names = [found.name for found in iter_modules(folder) if f"_{found.name}_" in f"_{Path(origin).stem}_"]
    return max(names, key=len, default=None)


def family_of(origin: str) -> str:
    """Return the name of the module with this upstream script's tiny model. Importing it would load torch."""
    return f"{families.__name__}.{_named_in(origin, families.__path__) or 'sd'}"


def scenarios_of(origin: str) -> dict[str, Scenario]:
    name = _named_in(origin, tasks.__path__)
    if not name:
        return {}
    module = import_module(f"{tasks.__name__}.{name}")
    own = getattr(module, "OWN", {}).get(Path(origin).stem, {})
    return {name: scenario for name, scenario in {**module.SCENARIOS, **own}.items() if scenario}


def stand_ins_of(origin: str) -> tasks.StandIns:
    found: tasks.StandIns = import_module(f"{tasks.__name__}.{_named_in(origin, tasks.__path__)}").stand_ins
    return found


def all_checks() -> list[checks.Check]:
    found = [import_module(f"{checks.__name__}.{each.name}").CHECK for each in iter_modules(checks.__path__)]
    return sorted(found, key=lambda check: check.priority)
