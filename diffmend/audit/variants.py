"""Makes temporary copies of a script with other patches in than it has, so that an audit never changes the user's files.

Where a target is one program, the fixes of a script lie in its modules too, and the copy is one of the whole checkout.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Mapping, Optional

from diffmend.audit.comparing import Fixes
from diffmend.audit.running import AuditedScript, Sides
from diffmend.errors import Conflict
from diffmend.matching import APPLIED
from diffmend.planning import Plan
from diffmend.system.layout import RECORD_FOLDER
from diffmend.system.notices import log
from diffmend.workspace import File

SIDES = ("stock", "patched")
Changes = Mapping[str, Optional[bytes]]  # the new text of each file that differs, by its name; None removes it


def with_fixes(plan: Plan) -> Changes:
    return {write.name: write.new for write in plan.writes}


def without_fixes(plan: Plan) -> Changes:
    return {file.name: file.bytes_with([]) for file in _files_of(plan).values() if file.edits}


def _files_of(plan: Plan) -> dict[str, File]:
    """By their upstream paths. One that cannot be read is a conflict of the plan already."""
    files = {}
    for path in {*plan.target.paths, *plan.files.recorded}:
        with suppress(Conflict):
            if file := plan.files.get(path):
                files[path] = file
    return files


def copy_of(script: AuditedScript, plan: Plan, changes: Changes, folder: Path) -> Path:
    """Write the copy into a new folder, beside links to all that the script may import. Return the script in it."""
    texts = {**{file.name: file.data for file in _files_of(plan).values()}, **changes}
    if not plan.tree.single:
        _mirror(plan.tree.root, texts, folder)
        return folder / script.origin
    folder.mkdir()
    for path in script.file.parent.iterdir():
        if path != script.file and (path.suffix == ".py" or path.is_dir()) and path.name != "__pycache__":
            (folder / path.name).symlink_to(path)
    (folder / script.file.name).write_bytes(texts.get(plan.tree.single.name) or script.file.read_bytes())
    return folder / script.file.name


def _mirror(root: Path, texts: Changes, copy: Path) -> None:
    """The files of `texts` are written. All else is a link, since a checkout may hold models and data."""
    folders: set[PurePosixPath] = set()
    for name in texts:
        folders.update(PurePosixPath(name).parents)
    for folder in sorted(folders):
        (copy / folder).mkdir()
        for path in (root / folder).glob("*"):
            own = folder / path.name
            if own not in folders and str(own) not in texts and path.name not in ("__pycache__", RECORD_FOLDER):
                (copy / own).symlink_to(path)
    for name, text in texts.items():
        if text is not None:
            (copy / name).write_bytes(text)


def with_sides(scripts: list[AuditedScript], plans: Mapping[Path, Plan], scratch: Path) -> list[AuditedScript]:
    """Give each script its two versions to compare: without its recorded fixes, and with all that fit."""
    found = []
    for number, script in enumerate(scripts):
        files = dict.fromkeys(SIDES, script.file)
        fixes = Fixes([], script.origin, "")
        if plan := plans.get(script.file):
            fixes = _fixes(script, plan)
            for side, changes in zip(SIDES, (without_fixes(plan), with_fixes(plan))):
                if changes:
                    files[side] = copy_of(script, plan, changes, scratch / f"{side}{number}")
        found.append(script._replace(sides=Sides(files, fixes, {side: {} for side in SIDES}, {}, [])))
    return found


def _fixes(script: AuditedScript, plan: Plan) -> Fixes:
    files = _files_of(plan)
    names = {unit.patch.name for unit in plan.going_in}.union(*(file.digests for file in files.values()))
    patches = [patch for name, patch in plan.target.patches.items() if name in names]
    origin = plan.tree.single.upstream_path if plan.tree.single else script.origin
    base = files[origin].base if origin in files else None
    fixes = Fixes(patches, origin, base.code if base else "")
    unrecorded = []
    for unit in plan.units:
        is_upstreams = all(files[path].is_stock for path in unit.paths if path in files)
        if unit.state == APPLIED and unit.patch.name not in names and not is_upstreams:
            unrecorded.append(unit.patch.name)
    if not unrecorded:
        return fixes
    text = f"both runs have the fixes that are in without a record: {', '.join(unrecorded)}"
    log.info(f"note: for {script.file.name}, {text}")
    return fixes if patches else fixes._replace(gaps=[text])
