"""Renders a plan as the JSON that `status`, `apply`, `diff` and `pr` print."""

from __future__ import annotations

from diffmend.cli import report
from diffmend.matching import APPLIED
from diffmend.planning import Outcome, Plan, edited_in


def of_plan(plan: Plan, written: bool = False, options: str = "") -> dict[str, object]:
    """With `written`, the states are those after the plan's writes."""
    fields: dict[str, object] = {"target": plan.target.name, "checkout": str(plan.tree.shown)}
    if plan.tree.single:
        fields["origin"] = plan.tree.single.upstream_path
    fields["patches"] = [_patch_fields(plan, outcome, written) for outcome in plan.outcomes]
    fields["edited"] = [
        {"file": name, "functions": functions, "check": report.check_command(plan, name, path, options)}
        for name, path, functions in edited_in(plan)
    ]
    return fields


def _patch_fields(plan: Plan, outcome: Outcome, written: bool) -> dict[str, object]:
    went_in = written and all(unit.goes_in for unit in outcome.units if unit.state == outcome.state)
    states = {}
    for unit in outcome.units:
        for path in unit.paths:
            if unit.patch.files[path].edits:
                states[plan.tree.name_for(path) or path] = report.state(unit, written)
    return {
        "name": outcome.patch.name,
        "topic": outcome.patch.topic,
        "severity": outcome.patch.severity,
        "impact": outcome.patch.impact,
        "state": APPLIED if went_in else outcome.state,
        "files": list(states),
        "file_states": states,
        "detail": "" if went_in else outcome.detail,
    }
