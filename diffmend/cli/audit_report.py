"""How an audit is shown: as a table, and as JSON."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from diffmend.audit import SIDES, Cell, Findings, Script
from diffmend.cli import output


def totals(scripts: Sequence[Script]) -> dict[str, int]:
    cells = [cell.fields for script in scripts for cell in script.cells.values()]
    states = Counter(cell["state"] for cell in cells)
    return {
        "scripts": len(scripts),
        "clean_scripts": sum(all(cell.is_ok for cell in script.cells.values()) for script in scripts),
        "runs": len(cells),
        "ok": states["ok"],
        "crashes": states["crash"],
        "silent_faults": states["fault"],
        "not_measured": states["not-measured"],
        "mispaired_rows": sum(cell["mispaired"] for cell in cells),
    }


def summary(scripts: Sequence[Script]) -> str:
    return (
        "{clean_scripts} of {scripts} scripts clean. Of {runs} runs: {ok} ok, {crashes} crashed, "
        "{silent_faults} with a silent fault, {not_measured} not measured. {mispaired_rows} rows mispaired."
    ).format(**totals(scripts))


def libraries(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def as_json(scripts: Sequence[Script], found: Findings) -> dict[str, object]:
    listed = [
        {
            "name": script.name,
            "file": str(script.shown),
            "cells": {name: {**cell.fields, "cures": list(cell.cures)} for name, cell in script.cells.items()},
            **{side: {name: cell.fields for name, cell in cells.items()} for side, cells in script.sides.items()},
            **({"swapped": script.swapped} if script.swapped else {}),
        }
        for script in scripts
    ]
    return {"scenarios": found.scenarios, "scripts": listed, "totals": totals(scripts), "versions": found.versions}


def show(scripts: Sequence[Script], scenarios: Mapping[str, str]) -> None:
    used = [name for name in scenarios if any(name in script.cells for script in scripts)]
    if len(scripts) > 1:
        grid = [
            [each.name, *(each.cells[n].fields["mark"] if n in each.cells else "-" for n in used)] for each in scripts
        ]
        output.table([["", *used], *grid])
        output.say()
    for script in scripts:
        if script.swapped:
            output.say(f"Swapped, to run {script.shown} on a tiny model:")
            output.table([(swap["flag"], swap["now"]) for swap in script.swapped])
            output.say()
        rows = []
        for name, cell in script.cells.items():
            sides = [cells.get(name) for cells in script.sides.values()]
            if len(scripts) == 1 or not all(each and each.is_ok for each in sides or [cell]):
                rows.append([name, *([each.fields["text"] if each else "-" for each in sides] or [told(cell)])])
        if rows:
            output.say(str(script.shown))
            output.table([["", *SIDES]] * bool(script.sides) + rows)
            output.say()
    output.table([(name, scenarios[name]) for name in used])
    output.say("\n" + summary(scripts))


def told(cell: Cell) -> str:
    text: str = cell.fields["text"]
    if cell.fields["state"] in ("ok", "not-measured"):
        return text
    return f"{text}  [{'cured by ' + ', '.join(cell.cures) if cell.cures else 'no pending patch cures this'}]"
