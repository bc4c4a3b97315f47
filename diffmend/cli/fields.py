"""A plan as JSON."""

from __future__ import annotations

from diffmend.cli import report
from diffmend.matching import APPLIED
from diffmend.planning import Outcome, Plan, edited_in


def of_plan(plan: Plan, written: bool = False, options: str = "") -> dict[str, object]:
    return {
        "target": plan.target.name,
        "checkout": str(plan.files.tree.shown),
        **({"origin": plan.files.tree.only[1]} if plan.files.tree.only else {}),
        "patches": [_patch_fields(plan, outcome, written) for outcome in plan.outcomes],
        "edited": [
            {"file": name, "functions": functions, "check": report.check_command(plan, name, path, options)}
            for name, path, functions in edited_in(plan)
        ],
    }


def _patch_fields(plan: Plan, outcome: Outcome, written: bool) -> dict[str, object]:
    done = written and all(unit.goes_in for unit in outcome.units if unit.state == outcome.state)
    tree = plan.files.tree
    states = {
        tree.name_for(path) or path: report.state(unit, written)
        for unit in outcome.units
        for path in unit.paths
        if unit.patch.files[path].edits
    }
    return {
        "name": outcome.patch.name,
        "topic": outcome.patch.topic,
        "severity": outcome.patch.severity,
        "state": APPLIED if done else outcome.state,
        "files": list(states),
        "file_states": states,
        "detail": "" if done else outcome.detail,
    }
