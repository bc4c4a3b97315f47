"""Renders the result of an audit as text and as JSON. `audit_sheet.py` renders it as a page."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from diffmend.audit import HARM, NOT_MEASURED, SIDES, AuditedScript, Cell, Comparison, Legend
from diffmend.cli import output


def totals(scripts: Sequence[AuditedScript]) -> dict[str, int]:
    cells = []
    for script in scripts:
        cells += [cell.fields for cell in script.cells.values()]
    states = Counter(cell["state"] for cell in cells)
    return {
        "scripts": len(scripts),
        "clean_scripts": len([script for script in scripts if script.is_clean]),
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


def summary(scripts: Sequence[AuditedScript]) -> str:
    return (
        "{clean_scripts} of {scripts} scripts clean. Of {runs} runs: {ok} ok, {crashes} crashed, "
        "{silent_faults} with a silent fault, {not_measured} not measured. {mispaired_rows} rows mispaired."
    ).format(**totals(scripts))


def libraries(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def as_json(scripts: Sequence[AuditedScript], legend: Legend) -> dict[str, object]:
    counts = totals(scripts)
    if scripts[0].sides:
        counts.update(comparison_totals(scripts))
    listed = [_script_as_json(script) for script in scripts]
    return {"scenarios": legend.scenarios, "scripts": listed, "totals": counts, "versions": legend.versions}


def _script_as_json(script: AuditedScript) -> dict[str, object]:
    entry: dict[str, object] = {"name": script.name, "file": str(script.shown)}
    entry["cells"] = {name: {**cell.fields, "cures": list(cell.cures)} for name, cell in script.cells.items()}
    if script.sides:
        for side, cells in script.sides.cells.items():
            entry[side] = {name: cells.get(name, cell).fields for name, cell in script.cells.items()}
        entry["comparisons"] = {name: _comparison_as_json(each) for name, each in script.comparisons.items()}
    if script.swapped:
        entry["swapped"] = script.swapped
    return entry


def _comparison_as_json(comparison: Comparison) -> dict[str, object]:
    return {"state": comparison.state, "text": comparison.text, **comparison._asdict()}


def show(scripts: Sequence[AuditedScript], scenarios: Mapping[str, str]) -> None:
    """`scenarios` says in words what each scenario is."""
    were_run = set().union(*(script.cells for script in scripts))
    used = [name for name in scenarios if name in were_run]
    if len(scripts) > 1:
        output.table([["", *used], *(_marks(script, used) for script in scripts)])
        output.say()
    for script in scripts:
        if script.swapped:
            output.say(f"Swapped, to run {script.shown} on a tiny model:")
            output.table([(swap["flag"], swap["now"]) for swap in script.swapped])
            output.say()
        # Among several scripts, only what is not ok is shown in full.
        shown = [name for name in script.cells if len(scripts) == 1 or not script.is_ok_in(name)]
        if shown:
            _show_script(script, shown, scenarios)
    if len(scripts) > 1:
        output.table([(name, scenarios[name]) for name in used])
        output.say()
    output.say(summary(scripts))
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


def _marks(script: AuditedScript, scenarios: Sequence[str]) -> list[str]:
    marks = [script.cells[name].fields["mark"] if name in script.cells else "-" for name in scenarios]
    return [script.name, *marks]


def _show_script(script: AuditedScript, names: Sequence[str], scenarios: Mapping[str, str]) -> None:
    """Each scenario's result stands above a line that says what the scenario is."""
    output.say(str(script.shown))
    rows = [["", *SIDES]] if script.sides else []
    for name in names:
        texts = [cell.fields["text"] for cell in script.side_cells(name).values()]
        if not texts:
            texts = [told(script.cells[name]), ""] if script.sides else [told(script.cells[name])]
        rows.append([name, *texts])
    output.table(rows, remarks=scenarios)
    output.say()
    if script.sides:
        output.say("Before and after the fixes:")
        output.table([[name, script.comparisons[name].text] for name in names])
        output.say()
