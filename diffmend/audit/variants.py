"""Makes temporary copies of a script with other patches in than it has, so that an audit never changes the user's file."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

from diffmend.audit.comparing import Fixes
from diffmend.audit.running import AuditedScript, Sides
from diffmend.matching import APPLIED
from diffmend.planning import Plan
from diffmend.system.notices import log
from diffmend.workspace import File

SIDES = ("stock", "patched")


def copy_of(script: AuditedScript, text: bytes, folder: Path) -> Path:
    """Write the copy into a new folder, beside links to all that the script may import."""
    folder.mkdir()
    for path in script.file.parent.iterdir():
        if path != script.file and (path.suffix == ".py" or path.is_dir()) and path.name != "__pycache__":
            (folder / path.name).symlink_to(path)
    (folder / script.file.name).write_bytes(text)
    return folder / script.file.name


def with_sides(scripts: list[AuditedScript], plans: Mapping[Path, Plan], scratch: Path) -> list[AuditedScript]:
    """Give each script its two versions to compare: without its recorded fixes, and with all that fit."""
    found = []
    for number, script in enumerate(scripts):
        now = script.file.read_bytes()
        texts = dict.fromkeys(SIDES, now)
        fixes = Fixes([], script.origin, "")
        plan = plans.get(script.file)
        file = plan.single_file if plan else None
        if plan and file:
            texts["stock"] = file.bytes_with([]) or b""
            if plan.writes:
                texts["patched"] = plan.writes[0].new or b""
            fixes = _fixes(plan, file)
        files = {}
        for side, text in texts.items():
            files[side] = script.file if text == now else copy_of(script, text, scratch / f"{side}{number}")
        found.append(script._replace(sides=Sides(files, fixes, {side: {} for side in SIDES}, {}, [])))
    return found


def _fixes(plan: Plan, file: File) -> Fixes:
    names = {*file.digests, *(unit.patch.name for unit in plan.going_in)}
    patches = [patch for name, patch in plan.target.patches.items() if name in names]
    fixes = Fixes(patches, file.upstream_path, file.base.code if file.base else "")
    unrecorded = [unit.patch.name for unit in plan.units if unit.state == APPLIED and unit.patch.name not in names]
    if not unrecorded or file.is_stock:
        return fixes
    text = f"both runs have the fixes that are in without a record: {', '.join(unrecorded)}"
    log.info(f"note: for {file.name}, {text}")
    return fixes if patches else fixes._replace(gaps=[text])
