"""How a plan is shown, as a table or as JSON."""

from __future__ import annotations

import re

from diffmend import output
from diffmend.edited import Edited, edited_in
from diffmend.fit import ABSENT, APPLIED, CONFLICT
from diffmend.plan import Outcome, Plan, Unit
from diffmend.rewritten import line_in


def as_json(plan: Plan, written: bool = False, options: str = "") -> dict[str, object]:
    return {
        "target": plan.target.name,
        "checkout": str(plan.files.tree.shown),
        "patches": [_patch_fields(plan, outcome, written) for outcome in plan.outcomes],
        "edited": [
            {"file": each.name, "functions": each.functions, "check": _check_command(plan, each, options)}
            for each in edited_in(plan)
        ],
    }


def show_heading(plan: Plan) -> None:
    tree = plan.files.tree
    where = f"{tree.shown / tree.only[0]}, taken for {tree.only[1]}" if tree.only else tree.shown
    output.say(f"{plan.target.name} in {where}")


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


def show_edited(plan: Plan, options: str) -> None:
    """`options` are those that name the user's own patches and pins."""
    by_command: dict[str, list[str]] = {}
    for each in edited_in(plan):
        by_command.setdefault(_check_command(plan, each, options), []).append(
            f"{each.name}: {', '.join(each.functions)}"
        )
    for command, places in by_command.items():
        output.say("\nFixes touch functions that you have edited:\n  " + "\n  ".join(places))
        output.say(
            f"What your edits do with a fix cannot all be read off the text. Check the result with:\n  {command}"
        )


def _check_command(plan: Plan, edited: Edited, options: str) -> str:
    target, tree = plan.target, plan.files.tree
    file, folder = output.quoted(tree.shown / edited.name), output.quoted(tree.shown)
    if target.audits(edited.upstream_path):
        words = f"audit --target {target.name} --script {file}" + ("" if tree.only else f" --checkout {folder}")
    else:
        where = f"--file {file} --as {edited.upstream_path}" if tree.only else f"--checkout {folder}"
        words = f"verify --target {target.name} {where}"
    return f"{output.program()} {words}{options}"


def show_conflicts(plan: Plan, written: bool = False) -> None:
    """One line for each cause, even if it stops several patches."""
    causes: dict[str, list[str]] = {}
    for unit in plan.conflicts:
        causes.setdefault(unit.detail, []).append(unit.patch.name)
    for detail, names in causes.items():
        output.note(f"conflict: {', '.join(names)}: {detail}{_moved(plan, detail) if written else ''}")


def _moved(plan: Plan, detail: str) -> str:
    """The other fixes may have pushed the line down."""
    for write in plan.writes:
        at = re.match(rf"{re.escape(write.name)}:(\d+)", detail)
        if at and write.old and write.new:
            line = line_in(write.new.decode("latin-1"), write.old.decode("latin-1"), int(at[1]))
            return "" if line == int(at[1]) else f" (line {line} now that the other fixes are in)"
    return ""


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
