"""Tries the patches that claim a faulty cell on a copy of the script. Only those that make it ok are named as its cure."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Callable, Mapping

from diffmend.audit.running import Script
from diffmend.planning import Plan, Selection


def name_cures(scripts: list[Script], plans: Mapping[Path, Plan], audit: Callable[[list[Script]], object]) -> None:
    """`plans` has the plan of each file that patches are known for. `audit` fills in the cells of the copies."""
    with tempfile.TemporaryDirectory(prefix="diffmend-cures-") as scratch:
        copies: dict[tuple[Path, bytes], Script] = {}
        trials = []
        for script in (script for script in scripts if script.file in plans):
            plan = plans[script.file]
            texts: dict[tuple[str, ...], bytes] = {}
            for scenario, cell in script.cells.items():
                claims = (unit for unit in plan.units if unit.goes_in and unit.patch.cures_in(unit.paths[0], scenario))
                names = tuple(unit.patch.name for unit in claims)
                if not names or cell.fields["state"] not in ("crash", "fault"):
                    continue
                if names not in texts:
                    texts[names] = Plan(plan.target, plan.files.tree, Selection(only=names)).writes[0].new or b""
                key = script.file, texts[names]
                if key not in copies:
                    copies[key] = _copy(script, texts[names], Path(scratch, str(len(copies))).resolve())
                copies[key].wanted.append(scenario)
                trials.append((script, scenario, names, copies[key]))
        if copies:
            audit(list(copies.values()))
    for script, scenario, names, copy in trials:
        if scenario in copy.cells and copy.cells[scenario].is_ok:
            script.cells[scenario] = script.cells[scenario]._replace(cures=names)


def _copy(script: Script, text: bytes, folder: Path) -> Script:
    """Among links to what the script may import."""
    folder.mkdir()
    for path in script.file.parent.iterdir():
        if path != script.file and (path.suffix == ".py" or path.is_dir()) and path.name != "__pycache__":
            (folder / path.name).symlink_to(path)
    (folder / script.file.name).write_bytes(text)
    return Script(f"{script.name}, patched", folder / script.file.name, script.shown, script.origin, {}, [])
