"""Reads and writes `patches/diffusers/census.json`, the results of `ci/census.py`.

For each script it has the mark of every scenario, on the stock script and on the patched one, and which sound runs kept
their weights. A digest of the patched script says which text those results are about. The tests of the patches'
conditions read the file, and `tools/tables.py` makes the docs' tables from it.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Mapping

FILE = Path(__file__).resolve().parent.parent / "patches/diffusers/census.json"
Report = dict[str, Any]


def census() -> Report:
    content: Report = json.loads(FILE.read_text("utf-8"))
    return content


def digest_of(script: Path) -> str:
    return hashlib.sha256(script.read_bytes()).hexdigest()[:16]


def record(part: str, stock: Report, patched: Report, keeps_weights: Mapping[str, bool], is_whole: bool) -> None:
    """Take the marks from two reports of `audit`. Unless those are whole, a script's other results stay."""
    scripts = census()["scripts"]
    patched_scripts = {script["name"]: script for script in patched["scripts"]}
    for script in stock["scripts"]:
        name = script["name"]
        after = patched_scripts[name]
        if is_whole or name not in scripts:
            scripts[name] = {
                "part": part,
                "file": "examples/" + Path(script["file"]).as_posix().rpartition("/examples/")[2],
                "stock": {},
                "patched": {},
            }
        scripts[name]["stock"].update(_marks(script["cells"]))
        scripts[name]["patched"].update(_marks(after["cells"]))
        if is_whole:
            sound = [run for run in keeps_weights if run.startswith(f"{name} ")]
            scripts[name]["sound_runs"] = len(sound)
            scripts[name]["changed"] = sorted(run for run in sound if not keeps_weights[run])
            scripts[name]["digest"] = digest_of(Path(after["file"]))
    FILE.write_text(json.dumps({"scripts": dict(sorted(scripts.items()))}, indent=1) + "\n", "utf-8")


def _marks(cells: Report) -> dict[str, str]:
    return {scenario: cell["mark"] for scenario, cell in cells.items()}
