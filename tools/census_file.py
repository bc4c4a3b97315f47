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


def record(part: str, stock: Report, patched: Report, sound_runs: int, changed: list[str]) -> None:
    """Replace one part's results by those of two reports of `audit`. `changed` are the sound runs with new weights."""
    content = census()
    scripts = {name: script for name, script in content["scripts"].items() if script["part"] != part}
    patched_cells = {script["name"]: script["cells"] for script in patched["scripts"]}
    for script in stock["scripts"]:
        scripts[script["name"]] = {
            "part": part,
            "file": "/".join(Path(script["file"]).parts[-3:]),
            "stock": _marks(script["cells"]),
            "patched": _marks(patched_cells[script["name"]]),
        }
    content["scripts"] = dict(sorted(scripts.items()))
    content["sound_runs"][part] = {"compared": sound_runs, "changed": sorted(changed)}
    FILE.write_text(json.dumps(content, indent=1) + "\n", "utf-8")


def _marks(cells: Report) -> dict[str, str]:
    return {scenario: cell["mark"] for scenario, cell in cells.items()}
