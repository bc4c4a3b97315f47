"""How an audit is shown: as a table, and as JSON."""

from __future__ import annotations

from collections import Counter
from typing import Mapping, Sequence

from diffmend.audit import HARM, NOT_MEASURED, SIDES, Cell, Comparison, Findings, Script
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


def is_harmed(script: Script) -> bool:
    return any(each.state == HARM for each in script.comparisons.values())


def comparison_totals(scripts: Sequence[Script]) -> dict[str, int]:
    states = Counter(each.state for script in scripts for each in script.comparisons.values())
    return {"compared": sum(states.values()), "harmed": states[HARM], "not_compared": states[NOT_MEASURED]}


def verdict(scripts: Sequence[Script]) -> str:
    """Of --compare."""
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


def summary(scripts: Sequence[Script]) -> str:
    return (
        "{clean_scripts} of {scripts} scripts clean. Of {runs} runs: {ok} ok, {crashes} crashed, "
        "{silent_faults} with a silent fault, {not_measured} not measured. {mispaired_rows} rows mispaired."
    ).format(**totals(scripts))


def libraries(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def as_json(scripts: Sequence[Script], found: Findings) -> dict[str, object]:
    counts = {**totals(scripts), **(comparison_totals(scripts) if scripts[0].sides else {})}
    listed = [_script_as_json(script) for script in scripts]
    return {"scenarios": found.scenarios, "scripts": listed, "totals": counts, "versions": found.versions}


def _script_as_json(script: Script) -> dict[str, object]:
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
        _show_script(script, is_alone=len(scripts) == 1)
    output.table([(name, scenarios[name]) for name in used])
    output.say("\n" + summary(scripts))
    if scripts[0].sides:
        output.say(verdict(scripts))


def _show_script(script: Script, is_alone: bool) -> None:
    """Among several scripts, only what is not ok."""
    rows, comparisons = [], []
    for name, cell in script.cells.items():
        sides, comparison = script.side_cells(name).values(), script.comparisons.get(name)
        is_ok = all(each.is_ok for each in sides or [cell]) and (comparison is None or comparison.holds)
        if is_alone or not is_ok:
            texts = [each.fields["text"] for each in sides] or [told(cell), *([""] if script.sides else [])]
            rows.append([name, *texts])
            comparisons += [[name, comparison.text]] if comparison else []
    if rows:
        output.say(str(script.shown))
        output.table([["", *SIDES], *rows] if script.sides else rows)
        output.say()
    if comparisons:
        output.say("Before and after the fixes:")
        output.table(comparisons)
        output.say()


def told(cell: Cell) -> str:
    text: str = cell.fields["text"]
    if cell.fields["state"] in ("ok", "not-measured"):
        return text
    return f"{text}  [{'cured by ' + ', '.join(cell.cures) if cell.cures else 'no pending patch cures this'}]"
