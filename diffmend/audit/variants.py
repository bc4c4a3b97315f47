"""Copies of a script with other patches in than it has."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

from diffmend.audit.comparing import Fixes
from diffmend.audit.running import Script, Sides
from diffmend.matching import APPLIED
from diffmend.planning import Plan
from diffmend.system.notices import log
from diffmend.workspace import File

SIDES = ("stock", "patched")


def copy_of(script: Script, text: bytes, folder: Path) -> Path:
    """Among links to what the script may import."""
    folder.mkdir()
    for path in script.file.parent.iterdir():
        if path != script.file and (path.suffix == ".py" or path.is_dir()) and path.name != "__pycache__":
            (folder / path.name).symlink_to(path)
    (folder / script.file.name).write_bytes(text)
    return folder / script.file.name


def with_sides(scripts: list[Script], plans: Mapping[Path, Plan], scratch: Path) -> list[Script]:
    """Each with its versions to compare: without its recorded fixes, and with all that fit."""
    found = []
    for number, script in enumerate(scripts):
        now, plan = script.file.read_bytes(), plans.get(script.file)
        file = plan.files.get(plan.files.tree.only[1]) if plan and plan.files.tree.only else None
        texts = (file.bytes_with([]) if file else now, plan.writes[0].new if plan and plan.writes else now)
        files = {}
        for side, text in zip(SIDES, texts):
            files[side] = script.file if text == now else copy_of(script, text or b"", scratch / f"{side}{number}")
        fixes = _fixes(plan, file) if plan and file else Fixes([], script.origin, "")
        found.append(script._replace(sides=Sides(files, fixes, {side: {} for side in SIDES}, {})))
    return found


def _fixes(plan: Plan, file: File) -> Fixes:
    names = {*file.digests, *(unit.patch.name for unit in plan.units if unit.goes_in)}
    patches = [patch for name, patch in plan.target.patches.items() if name in names]
    fixes = Fixes(patches, file.upstream_path, file.base.code if file.base else "")
    unrecorded = [unit.patch.name for unit in plan.units if unit.state == APPLIED and unit.patch.name not in names]
    if not unrecorded or file.is_stock:
        return fixes
    text = f"both runs have the fixes that are in without a record: {', '.join(unrecorded)}"
    log.info(f"note: for {file.name}, {text}")
    return fixes if patches else fixes._replace(gaps=[text])
