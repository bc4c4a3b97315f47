"""Renders the result of an audit as text and as JSON. `audit_sheet.py` renders it as a page."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from diffmend.audit import HARM, NOT_MEASURED, SIDES, AuditedScript, Cell, Comparison, Legend
from diffmend.cli import output

_AS_IT_IS = "as it is"  # the label of a script that has some of the fixes, and so is neither side


def sides_shown(scripts: Sequence[AuditedScript]) -> list[str]:
    """Return the versions that the report has a column for. Without `--compare` there is one, which needs no label."""
    if not scripts[0].sides:
        return [""]
    is_between = any(script.sides and script.file not in script.sides.files.values() for script in scripts)
    return [*SIDES, _AS_IT_IS] if is_between else list(SIDES)


def cell_of(script: AuditedScript, side: str, scenario: str) -> Cell:
    """A script that did not start has one cell, which stands for both sides."""
    return script.side_cells(scenario).get(side, script.cells[scenario])


def totals(scripts: Sequence[AuditedScript], side: str = "") -> dict[str, int]:
    cells, clean_scripts = [], 0
    for script in scripts:
        own = [cell_of(script, side, name) for name in script.cells]
        cells += [cell.fields for cell in own]
        clean_scripts += all(cell.is_ok for cell in own)
    states = Counter(cell["state"] for cell in cells)
    return {
        "scripts": len(scripts),
        "clean_scripts": clean_scripts,
        "runs": len(cells),
        "ok": states["ok"],
        "crashes": states["crash"],
        "silent_faults": states["fault"],
        "not_measured": states["not-measured"],
        "mispaired_rows": sum(cell["mispaired"] for cell in cells),
    }


def comparison_totals(scripts: Sequence[AuditedScript]) -> dict[str, int]:
    states: Counter[str] = Counter()
    for script in scripts:
        states.update(comparison.state for comparison in script.comparisons.values())
    return {"compared": sum(states.values()), "harmed": states[HARM], "not_compared": states[NOT_MEASURED]}


def verdict(scripts: Sequence[AuditedScript]) -> str:
    """Return the conclusion of `--compare`."""
    counts = comparison_totals(scripts)
    sentences = []
    if counts["harmed"]:
        sentences.append("The fixes do harm in {harmed} of {compared} runs.")
        sentences.append(
            "Find the one at fault with `diff`, and leave it out with --skip, or take it out with `revert`."
        )
    if counts["not_compared"]:
        sentences.append("Whether the fixes do harm was not measured in {not_compared} of {compared} runs.")
    return " ".join(sentences or ["The fixes do no harm in {compared} of {compared} runs."]).format(**counts)


def headlines(scripts: Sequence[AuditedScript]) -> list[str]:
    """Return the counts of each side that the report shows, and with `--compare` the cures of the stock side."""
    if not scripts[0].sides:
        return [_summary(scripts, "")]
    lines = [f"{side.capitalize()}: {_summary(scripts, side)}" for side in sides_shown(scripts)]
    cures: list[str] = []
    for script in scripts:
        for name in script.cells:
            cures += cell_of(script, "stock", name).cures
    if cures:
        lines.append(f"Cures of what the stock side shows: {', '.join(dict.fromkeys(cures))}.")
    return lines


def _summary(scripts: Sequence[AuditedScript], side: str) -> str:
    return (
        "{clean_scripts} of {scripts} scripts clean. Of {runs} runs: {ok} ok, {crashes} crashed, "
        "{silent_faults} with a silent fault, {not_measured} not measured. {mispaired_rows} rows mispaired."
    ).format(**totals(scripts, side))


def libraries(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def as_json(scripts: Sequence[AuditedScript], legend: Legend) -> dict[str, object]:
    counts: dict[str, object] = {**totals(scripts)}
    if scripts[0].sides:
        counts.update(comparison_totals(scripts))
        counts.update({side: totals(scripts, side) for side in SIDES})
    listed = [_script_as_json(script) for script in scripts]
    return {"scenarios": legend.scenarios, "scripts": listed, "totals": counts, "versions": legend.versions}


def _script_as_json(script: AuditedScript) -> dict[str, object]:
    entry: dict[str, object] = {"name": script.name, "file": str(script.shown)}
    entry["cells"] = {name: _cell_as_json(cell) for name, cell in script.cells.items()}
    if script.sides:
        for side in SIDES:
            entry[side] = {name: _cell_as_json(cell_of(script, side, name)) for name in script.cells}
        entry["comparisons"] = {name: _comparison_as_json(each) for name, each in script.comparisons.items()}
    if script.swapped:
        entry["swapped"] = script.swapped
    return entry


def _cell_as_json(cell: Cell) -> dict[str, object]:
    return {**cell.fields, "cures": list(cell.cures)}


def _comparison_as_json(comparison: Comparison) -> dict[str, object]:
    return {"state": comparison.state, "text": comparison.text, **comparison._asdict()}


def show(scripts: Sequence[AuditedScript], scenarios: Mapping[str, str]) -> None:
    """`scenarios` says in words what each scenario is."""
    were_run = set().union(*(script.cells for script in scripts))
    used = [name for name in scenarios if name in were_run]
    if len(scripts) > 1:
        rows = [["", *used]]
        for script in scripts:
            rows += [_marks(script, side, used) for side in sides_shown(scripts)]
        output.table(rows)
        output.say()
    for script in scripts:
        if script.swapped:
            output.say(f"Swapped, to run {script.shown} on a tiny model:")
            output.table([(swap["flag"], swap["now"]) for swap in script.swapped])
            output.say()
        # Among several scripts, only what is not ok is shown in full.
        shown = [name for name in script.cells if len(scripts) == 1 or not script.is_ok_in(name)]
        if shown:
            _show_script(script, sides_shown(scripts), shown, scenarios)
    if len(scripts) > 1:
        output.table([(name, scenarios[name]) for name in used])
        output.say()
    for line in headlines(scripts):
        output.say(line)
    if scripts[0].sides:
        output.say(verdict(scripts))


def told(cell: Cell) -> str:
    """Return a cell's text, with the patches that cure it."""
    text: str = cell.fields["text"]
    if cell.fields["state"] in ("ok", "not-measured"):
        return text
    if cell.cures:
        return f"{text}  [cured by {', '.join(cell.cures)}]"
    return f"{text}  [no pending patch cures this]"


def cure_of_stock(script: AuditedScript, scenario: str) -> str:
    """Say what mends the stock side's fault. Without a fault, return an empty string."""
    cell = cell_of(script, "stock", scenario)
    if cell.fields["state"] in ("ok", "not-measured"):
        return ""
    if cell.cures:
        return f"cured by {', '.join(cell.cures)}"
    if cell_of(script, "patched", scenario).is_ok:
        return "cured by the fixes as a whole"
    return "no patch was found to cure this"


def _marks(script: AuditedScript, side: str, scenarios: Sequence[str]) -> list[str]:
    marks = [cell_of(script, side, name).fields["mark"] if name in script.cells else "-" for name in scenarios]
    return [f"{script.name}, {side}" if side else script.name, *marks]


def _show_script(
    script: AuditedScript, sides: Sequence[str], names: Sequence[str], scenarios: Mapping[str, str]
) -> None:
    """Each scenario's result stands above a line that says what the scenario is."""
    output.say(str(script.shown))
    if not script.sides:
        output.table([[name, told(script.cells[name])] for name in names], remarks=scenarios)
        output.say()
        return
    rows = [["", *sides]]
    for name in names:
        rows.append([name, *(cell_of(script, side, name).fields["text"] for side in sides)])
    output.table(rows, remarks=scenarios)
    output.say()
    cures = [[name, cure_of_stock(script, name)] for name in names if cure_of_stock(script, name)]
    if cures:
        output.say("What the stock side shows:")
        output.table(cures)
        output.say()
    output.say("Before and after the fixes:")
    output.table([[name, script.comparisons[name].text] for name in names])
    output.say()
