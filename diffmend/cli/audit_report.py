"""How an audit is shown: as a table, as JSON, and as a sheet of images and captions."""

from __future__ import annotations

from collections import Counter
from html import escape
from typing import Any, Mapping, Sequence

from diffmend.audit import Cell, Script
from diffmend.cli import output

_STYLE = """
body { font: 15px sans-serif; margin: 2em; } td, th { padding: .2em .8em; text-align: left; }
.wrong { color: #b00; font-weight: bold; } summary { cursor: pointer; margin: .3em 0; }
"""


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


def as_json(scripts: Sequence[Script], scenarios: Mapping[str, str]) -> dict[str, object]:
    listed = [
        {
            "name": script.name,
            "file": str(script.shown),
            "cells": {name: {**cell.fields, "cures": list(cell.cures)} for name, cell in script.cells.items()},
        }
        for script in scripts
    ]
    return {"scenarios": dict(scenarios), "scripts": listed, "totals": totals(scripts)}


def show(scripts: Sequence[Script], scenarios: Mapping[str, str]) -> None:
    used = [name for name in scenarios if any(name in script.cells for script in scripts)]
    if len(scripts) > 1:
        grid = [
            [each.name, *(each.cells[n].fields["mark"] if n in each.cells else "-" for n in used)] for each in scripts
        ]
        output.table([["", *used], *grid])
        output.say()
    for script in scripts:
        told = {name: cell for name, cell in script.cells.items() if len(scripts) == 1 or not cell.is_ok}
        if told:
            output.say(str(script.shown))
            output.table([(name, _told(cell)) for name, cell in told.items()])
            output.say()
    output.table([(name, scenarios[name]) for name in used])
    output.say("\n" + summary(scripts))


def _told(cell: Cell) -> str:
    text: str = cell.fields["text"]
    if cell.fields["state"] in ("ok", "not-measured"):
        return text
    return f"{text}  [{'cured by ' + ', '.join(cell.cures) if cell.cures else 'no pending patch cures this'}]"


def as_html(scripts: Sequence[Script], scenarios: Mapping[str, str]) -> str:
    lines = [f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>diffmend audit</title>\n<style>{_STYLE}</style>']
    lines.append(f"<h1>What each image was trained with</h1>\n<p>{summary(scripts)}</p>")
    for script in scripts:
        lines.append(f"<h2>{escape(str(script.shown))}</h2>")
        for name, cell in script.cells.items():
            lines.append(f"<details{'' if cell.is_ok else ' open'}><summary><b>{escape(name)}</b>")
            lines.append(f"({escape(scenarios[name])}): {_marked(_told(cell), cell.is_ok)}</summary>")
            if cell.fields["pairs"]:
                lines.append("<table><tr><th><th>image<th>its caption<th>trained with")
                lines += [*map(_image_row, cell.fields["pairs"]), "</table>"]
            lines.append("</details>")
    return "\n".join(lines) + "\n"


def _image_row(pair: Mapping[str, Any]) -> str:
    met = [_marked(f"{text} (x{count})", text == pair["caption"]) for text, count in pair["trained_with"].items()]
    grey = f"#{pair['grey']:02x}{pair['grey']:02x}{pair['grey']:02x}"  # the whole image is this one colour
    picture = f'<svg width="32" height="32"><rect width="32" height="32" fill="{grey}" stroke="gray"/></svg>'
    captions = "<br>".join(met) or "not drawn"
    return f"<tr><td>{picture}<td>{escape(pair['image'])}<td>{escape(pair['caption'])}<td>{captions}"


def _marked(text: str, is_right: bool) -> str:
    return escape(text) if is_right else f'<span class="wrong">{escape(text)}</span>'
