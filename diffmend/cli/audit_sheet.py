"""The audit as a page: each image beside the captions that it was trained with."""

from __future__ import annotations

import re
from html import escape
from typing import Any, Mapping, Sequence

from diffmend.audit import Cell, Findings, Script
from diffmend.cli.audit_report import libraries, summary, told, verdict
from diffmend.errors import quoted

_STYLE = """
body { font: 15px sans-serif; margin: 2em; } td, th { padding: .2em .8em; text-align: left; }
table { border-collapse: collapse; } tr.faulty { background: #fde3e3; } code { overflow-wrap: anywhere; }
.wrong { color: #b00; font-weight: bold; } summary { cursor: pointer; margin: .3em 0; }
.sides { display: flex; flex-wrap: wrap; gap: 0 3em; align-items: start; }
"""
# Okabe and Ito's colours, which the colour-blind tell apart too. With five shapes, 35 pictures differ.
_COLOURS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7")
_SHAPES = (
    "M4 20a16 16 0 1 0 32 0a16 16 0 1 0-32 0",
    "M20 3L38 36H2Z",
    "M6 6H34V34H6Z",
    "M20 2L38 20L20 38L2 20Z",
    "M13 3H27V13H37V27H27V37H13V27H3V13H13Z",
)
_SECRET = r"(?i)-*\w[\w-]*(token|key|secret|password)"


def as_html(scripts: Sequence[Script], found: Findings, command: Sequence[str]) -> str:
    lines = [f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>diffmend audit</title>\n<style>{_STYLE}</style>']
    lines.append(f"<h1>What each image was trained with</h1>\n<p>{summary(scripts)}</p>")
    if scripts[0].sides:
        holds = all(each.holds for script in scripts for each in script.comparisons.values())
        lines.append(f"<p>{_marked(verdict(scripts), holds)}</p>")
    lines.append(f"<p><code>{escape(_without_secrets(command))}</code><br>{escape(libraries(found.versions))}</p>")
    lines.append("<p>The script saw flat greys. Here each has a shape and a colour too, to tell them apart.</p>")
    for script in scripts:
        lines.append(f"<h2>{escape(str(script.shown))}</h2>")
        swaps = "; ".join(f"{swap['flag']}: {swap['now']}" for swap in script.swapped)
        lines += [f"<p>Swapped: {escape(swaps)}</p>"] * bool(swaps)
        for name, cell in script.cells.items():
            sides, comparison = script.side_cells(name), script.comparisons.get(name)
            is_ok = all(each.is_ok for each in (cell, *sides.values())) and (comparison is None or comparison.holds)
            lines.append(f"<details{'' if is_ok else ' open'}><summary><b>{escape(name)}</b>")
            lines.append(f"({escape(found.scenarios[name])}): {_marked(told(cell), cell.is_ok)}</summary>")
            if comparison:
                lines.append(f"<p>Before and after the fixes: {_marked(comparison.text, comparison.holds)}</p>")
            tables = [_table(each, side) for side, each in (sides or {"": cell}).items()]
            lines += ['<div class="sides">', *tables, "</div></details>"]
    return re.sub(r"hf_[A-Za-z0-9]{30,}", "***", "\n".join(lines)) + "\n"  # an error may quote a token


def _without_secrets(words: Sequence[str]) -> str:
    """People pass the sheet on."""
    shown = []
    for before, word in zip(["", *words], words):
        name, equals, _ = word.partition("=")
        is_secret = before.startswith("--") and re.fullmatch(_SECRET, before)
        word = "***" if is_secret else f"{name}=***" if equals and re.fullmatch(_SECRET, name) else word
        shown.append(word if word.endswith("***") else quoted(word))
    return " ".join(shown)


def _table(cell: Cell, side: str) -> str:
    title = f"<caption><b>{side}</b>: {_marked(cell.fields['text'], cell.is_ok)}</caption>" if side else ""
    rows = [_image_row(number, pair) for number, pair in enumerate(cell.fields["pairs"])]
    head = "<tr><th><th>image<th>its caption<th>trained with<th>fault" if rows else ""
    return "\n".join([f"<table>{title}{head}", *rows, "</table>"])


def _image_row(number: int, pair: Mapping[str, Any]) -> str:
    met = [_marked(f"{text} (x{count})", text == pair["caption"]) for text, count in pair["trained_with"].items()]
    shape = f'<path d="{_SHAPES[number % len(_SHAPES)]}" fill="{_COLOURS[number % len(_COLOURS)]}" stroke="white"/>'
    grey = '<rect width="40" height="40" fill="#{0:02x}{0:02x}{0:02x}"/>'.format(pair["grey"])
    faults = ", ".join(pair.get("faults", ())).replace("_", " ")
    cells = [f'<svg width="40" height="40">{grey}{shape}</svg>', escape(pair["image"]), escape(pair["caption"])]
    cells += ["<br>".join(met) or "not drawn", _marked(faults, not faults)]
    return ('<tr class="faulty">' if faults else "<tr>") + "".join(f"<td>{cell}" for cell in cells)


def _marked(text: str, is_right: bool) -> str:
    return escape(text) if is_right else f'<span class="wrong">{escape(text)}</span>'
