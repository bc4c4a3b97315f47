"""Reads and writes `patches/diffusers/census.json`, the results of `ci/census.py`.

For each script it has the mark of every scenario, on the stock script and on the patched one. The tests of the patches'
conditions read it, and `tools/tables.py` makes the docs' tables from it.
"""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

FILE = Path(__file__).resolve().parent.parent / "patches/diffusers/census.json"
Report = dict[str, Any]


def census() -> Report:
    content: Report = json.loads(FILE.read_text("utf-8"))
    return content


def record_marks(part: str, stock: Report, patched: Report, is_whole: bool) -> None:
    """Take one part's marks from two reports of `audit`. Unless those are whole, its other scenarios keep theirs."""
    content = census()
    scripts = {name: each for name, each in content["scripts"].items() if each["part"] != part or not is_whole}
    patched_cells = {script["name"]: script["cells"] for script in patched["scripts"]}
    for script in stock["scripts"]:
        earlier = scripts.get(script["name"], {"stock": {}, "patched": {}})
        scripts[script["name"]] = {
            "part": part,
            "file": "/".join(Path(script["file"]).parts[-3:]),
            "stock": {**earlier["stock"], **_marks(script["cells"])},
            "patched": {**earlier["patched"], **_marks(patched_cells[script["name"]])},
        }
    _write({**content, "scripts": dict(sorted(scripts.items()))})


def record_sound_runs(part: str, count: int, changed: list[str]) -> None:
    """`changed` are those with new weights."""
    content = census()
    content["sound_runs"][part] = {"compared": count, "changed": sorted(changed)}
    _write(content)


def _write(content: Report) -> None:
    FILE.write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def _marks(cells: Report) -> dict[str, str]:
    return {scenario: cell["mark"] for scenario, cell in cells.items()}
