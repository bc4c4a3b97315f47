"""Renders an audit as one HTML page, which shows each image beside the captions that it was trained with."""

from __future__ import annotations

import re
from html import escape
from typing import Any, Mapping, Sequence

from diffmend.audit import AuditedScript, Cell, Legend
from diffmend.cli.audit_report import cell_of, cure_of_stock, headlines, libraries, sides_shown, told, verdict
from diffmend.errors import quoted
from diffmend.system.secrets import MASK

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


def as_html(scripts: Sequence[AuditedScript], legend: Legend, command: Sequence[str]) -> str:
    lines = [f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>diffmend audit</title>\n<style>{_STYLE}</style>']
    lines.append("<h1>What each image was trained with</h1>")
    lines += [f"<p>{escape(line)}</p>" for line in headlines(scripts)]
    if scripts[0].sides:
        is_unharmed = all(script.is_unharmed for script in scripts)
        lines.append(f"<p>{_shown(verdict(scripts), is_unharmed)}</p>")
    lines.append(f"<p><code>{escape(_without_secrets(command))}</code><br>{escape(libraries(legend.versions))}</p>")
    lines.append("<p>The script saw flat greys. Here each has a shape and a colour too, to tell them apart.</p>")
    for script in scripts:
        lines.append(f"<h2>{escape(str(script.shown))}</h2>")
        if script.swapped:
            swaps = "; ".join(f"{swap['flag']}: {swap['now']}" for swap in script.swapped)
            lines.append(f"<p>Swapped: {escape(swaps)}</p>")
        for name in script.cells:
            lines += _scenario(script, sides_shown(scripts), name, legend.scenarios[name])
    return "\n".join(lines) + "\n"


def _scenario(script: AuditedScript, sides: Sequence[str], name: str, about: str) -> list[str]:
    """A scenario with something to see is shown unfolded."""
    comparison = script.comparisons.get(name)
    opening = "<details>" if script.is_ok_in(name) else "<details open>"
    lines = [
        f"{opening}<summary><b>{escape(name)}</b>",
        f"({escape(about)}): {'; '.join(_result(script, side, name) for side in sides)}</summary>",
    ]
    if comparison:
        lines.append(f"<p>Before and after the fixes: {_shown(comparison.text, comparison.holds)}</p>")
    tables = [_table(cell_of(script, side, name), side) for side in sides]
    return [*lines, '<div class="sides">', *tables, "</div></details>"]


def _result(script: AuditedScript, side: str, name: str) -> str:
    cell = cell_of(script, side, name)
    if not side:
        return _shown(told(cell), cell.is_ok)
    cure = cure_of_stock(script, name) if side == "stock" else ""
    text = f"{cell.fields['text']}  [{cure}]" if cure else cell.fields["text"]
    return f"{side}: {_shown(text, cell.is_ok)}"


def _without_secrets(words: Sequence[str]) -> str:
    """People pass the sheet on, so it hides the value of any flag whose name could be that of a secret."""
    shown = []
    for before, word in zip(["", *words], words):
        name, equals, _ = word.partition("=")
        if before.startswith("--") and re.fullmatch(_SECRET, before):
            shown.append(MASK)
        elif equals and re.fullmatch(_SECRET, name):
            shown.append(f"{name}={MASK}")
        else:
            shown.append(quoted(word))
    return " ".join(shown)


def _table(cell: Cell, side: str) -> str:
    opening = "<table>"
    if side:
        opening += f"<caption><b>{side}</b>: {_shown(cell.fields['text'], cell.is_ok)}</caption>"
    rows = [_image_row(number, pair) for number, pair in enumerate(cell.fields["pairs"])]
    if rows:
        opening += "<tr><th><th>image<th>its caption<th>trained with<th>fault"
    return "\n".join([opening, *rows, "</table>"])


def _image_row(number: int, pair: Mapping[str, Any]) -> str:
    met = [_shown(f"{text} (x{count})", text == pair["caption"]) for text, count in pair["trained_with"].items()]
    shape = f'<path d="{_SHAPES[number % len(_SHAPES)]}" fill="{_COLOURS[number % len(_COLOURS)]}" stroke="white"/>'
    grey = '<rect width="40" height="40" fill="#{0:02x}{0:02x}{0:02x}"/>'.format(pair["grey"])
    faults = ", ".join(pair.get("faults", ())).replace("_", " ")
    cells = [f'<svg width="40" height="40">{grey}{shape}</svg>', escape(pair["image"]), escape(pair["caption"])]
    cells += ["<br>".join(met) or "not drawn", _shown(faults, not faults)]
    opening = '<tr class="faulty">' if faults else "<tr>"
    return opening + "".join(f"<td>{cell}" for cell in cells)


def _shown(text: str, is_right: bool) -> str:
    return escape(text) if is_right else f'<span class="wrong">{escape(text)}</span>'
