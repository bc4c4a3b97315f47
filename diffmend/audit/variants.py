"""Copies of a script with other patches in than it has."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

from diffmend.audit.running import Script
from diffmend.planning import Plan

SIDES = ("stock", "patched")


def copy_of(script: Script, text: bytes, folder: Path, side: str = "patched") -> Script:
    """Among links to what the script may import."""
    folder.mkdir()
    for path in script.file.parent.iterdir():
        if path != script.file and (path.suffix == ".py" or path.is_dir()) and path.name != "__pycache__":
            (folder / path.name).symlink_to(path)
    (folder / script.file.name).write_bytes(text)
    return Script(f"{script.name}, {side}", folder / script.file.name, script.shown, script.origin, {}, [], {}, [])


def add_sides(scripts: list[Script], plans: Mapping[Path, Plan], scratch: Path) -> list[Script]:
    """Gives each script its `sides`: without its recorded fixes, and with all that fit. Returns those that differ from it."""
    copies: list[Script] = []
    for script in scripts:
        now, plan = script.file.read_bytes(), plans.get(script.file)
        file = plan.files.get(plan.files.tree.only[1]) if plan and plan.files.tree.only else None
        texts = (file.bytes_with([]) if file else now, plan.writes[0].new if plan and plan.writes else now)
        for side, text in zip(SIDES, texts):
            if text != now:
                copies.append(copy_of(script, text or b"", scratch / f"{side}{len(copies)}", side))
            script.sides[side] = script.cells if text == now else copies[-1].cells
    return copies
