"""How a plan is shown, as a table or as JSON."""

from __future__ import annotations

from diffmend import output
from diffmend.fit import ABSENT, APPLIED, CONFLICT
from diffmend.plan import Outcome, Plan, Unit


def as_json(plan: Plan, written: bool = False) -> dict[str, object]:
    return {
        "target": plan.target.name,
        "checkout": str(plan.files.tree.shown),
        "patches": [_patch_fields(plan, outcome, written) for outcome in plan.outcomes],
    }


def show(plan: Plan, written: bool = False) -> None:
    rows = []
    for outcome in plan.outcomes:
        patch = outcome.patch
        present = [unit for unit in outcome.units if unit.state != ABSENT] or outcome.units[:1]
        apart = len({(unit.state, unit.held) for unit in present}) > 1
        for unit in present if apart else present[:1]:
            is_plain = unit.state == CONFLICT or not unit.detail or (written and unit.goes_in)
            text = patch.subject if is_plain else unit.detail
            rows.append(
                (_state(unit, written), f"{patch.topic}/{patch.name}", f"{unit.paths[0]}: {text}" if apart else text)
            )
    output.table(rows)


def show_conflicts(plan: Plan) -> None:
    """One line for each cause, even if it stops several patches."""
    causes: dict[str, list[str]] = {}
    for unit in plan.conflicts:
        causes.setdefault(unit.detail, []).append(unit.patch.name)
    for detail, names in causes.items():
        output.note(f"conflict: {', '.join(names)}: {detail}")


def _state(unit: Unit, written: bool) -> str:
    return APPLIED if written and unit.goes_in else unit.state


def _patch_fields(plan: Plan, outcome: Outcome, written: bool) -> dict[str, object]:
    done = written and all(unit.goes_in for unit in outcome.units if unit.state == outcome.state)
    tree = plan.files.tree
    states = {
        tree.name_for(path) or path: _state(unit, written)
        for unit in outcome.units
        for path in unit.paths
        if unit.patch.files[path].edits
    }
    return {
        "name": outcome.patch.name,
        "topic": outcome.patch.topic,
        "state": APPLIED if done else outcome.state,
        "files": list(states),
        "file_states": states,
        "detail": "" if done else outcome.detail,
    }
