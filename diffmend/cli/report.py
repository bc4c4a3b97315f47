"""Prints a plan as text, with the most urgent rows first. Unless it is to be `whole`, the report fits one screen."""

from __future__ import annotations

import posixpath
from collections import Counter
from typing import Sequence

from diffmend.cli import output
from diffmend.errors import quoted
from diffmend.matching import ABSENT, APPLIED, CONFLICT, STATES
from diffmend.planning import Edited, Plan, Unit, line_in, line_named_in

_MOST_LINES = 5  # of conflicts, and of edited files


def show(plan: Plan, whole: bool, written: bool = False, most_rows: int | None = None) -> None:
    """A report of at most `most_rows` starts with the faults that were reported upstream, as people come for those."""
    tree = plan.tree
    if tree.single:
        output.say(f"{plan.target.name} in {tree.shown / tree.single.name}, taken for {tree.single.upstream_path}")
    else:
        output.say(f"{plan.target.name} in {tree.shown}")
    rows = _rows(plan, whole)
    if most_rows:
        rows.sort(key=lambda units: (_urgency(units[0]), not units[0].patch.reports or units[0].patch.is_guard))
    shown = rows if whole else rows[:most_rows]
    output.table([_cells(units, written, whole, bool(tree.single)) for units in shown])
    hidden = Counter(state(units[0], written) for units in rows[len(shown) :])
    if hidden:
        counts = ", ".join(f"{count} more {word}" for word, count in hidden.items())
        output.say(f"  and {counts}; --verbose lists all")
    if not rows:
        output.say("  It needs none of these fixes.")


def show_conflicts(plan: Plan, written: bool = False, whole: bool = True) -> None:
    """Print one line for each cause, even if it stops several patches."""
    causes: dict[str, list[str]] = {}
    for unit in sorted(plan.conflicts, key=lambda unit: unit.patch.urgency):
        causes.setdefault(unit.detail, []).append(unit.patch.name)
    lines = []
    for detail, names in causes.items():
        moved = _moved(plan, detail) if written else ""
        lines.append(f"conflict: {', '.join(names)}: {detail}{moved}")
    for line in _shortened(lines, whole):
        output.note(line)


def show_edited(plan: Plan, edited: Sequence[Edited], options: str, whole: bool) -> None:
    """`options` are those that name the user's own patches and pins."""
    if not edited:
        return
    places = [f"{name}: {', '.join(functions)}" for name, _, functions in edited]
    output.listing("\nFixes touch functions that you have edited:", _shortened(places, whole))
    commands = dict.fromkeys(check_command(plan, name, path, options) for name, path, _ in edited)
    heading = "What your edits do with a fix cannot all be read off the text. Check the result with:"
    output.listing(heading, _shortened(list(commands), whole))


def check_command(plan: Plan, name: str, upstream_path: str, options: str) -> str:
    """Return the command that tests one patched file by running it."""
    target, tree = plan.target, plan.tree
    file = quoted(tree.shown / name)
    is_audited = target.audits(upstream_path)
    if is_audited:
        command = f"audit --target {target.name} --script {file}"
    else:
        command = f"verify --target {target.name}"
    if not tree.single:
        command += f" --checkout {quoted(tree.shown)}"
    elif not is_audited:
        command += f" --file {file} --as {upstream_path}"
    return f"{output.program()} {command}{options}"


def state(unit: Unit, written: bool) -> str:
    return APPLIED if written and unit.goes_in else unit.state


def changed(names: Sequence[str], whole: bool) -> str:
    if whole:
        return "\n  ".join(["Changed:", *names])
    if len(names) in (1, 2):
        return f"Changed: {', '.join(names)}"
    return f"Changed: {len(names)} files"


def _rows(plan: Plan, whole: bool) -> list[list[Unit]]:
    """A patch has one row, for its scripts that are in the worst state. In a whole report, differing scripts get one each."""
    rows = []
    for outcome in plan.outcomes:
        units = sorted(outcome.units, key=_urgency)
        present = [unit for unit in units if unit.state != ABSENT]
        if whole and len(set(map(_urgency, present))) > 1:
            rows += [[unit] for unit in present]
        elif present or not plan.tree.single:
            rows.append([unit for unit in units if _urgency(unit) == _urgency(units[0])])
    rows.sort(key=lambda units: (_urgency(units[0]), units[0].patch.urgency, -len(units)))
    return rows


def _urgency(unit: Unit) -> tuple[int, bool]:
    return STATES.index(unit.state), not unit.held


def _cells(units: list[Unit], written: bool, whole: bool, is_single_file: bool) -> list[str]:
    unit, patch = units[0], units[0].patch
    # The detail of a conflict is printed below the table, and that of a pending patch is out of date once it is written.
    shows_detail = unit.detail and unit.state != CONFLICT and not (written and unit.goes_in)
    text = unit.detail if shows_detail else patch.subject
    if patch.per_script and not is_single_file:
        if len(units) > 1:
            text += f" ({len(units)} scripts)"
        elif not shows_detail:
            text += f" ({posixpath.basename(unit.paths[0])})"
    name = f"{patch.topic}/{patch.name}" if whole else patch.name
    return [state(unit, written), patch.label, name, text]


def _shortened(lines: list[str], whole: bool) -> list[str]:
    more = len(lines) - _MOST_LINES
    if whole or more < 2:
        return lines
    return [*lines[:_MOST_LINES], f"and {more} more; `status --verbose` lists all"]


def _moved(plan: Plan, detail: str) -> str:
    """The other fixes may have pushed the line of a conflict down."""
    for name, old, new in plan.writes:
        before = line_named_in(detail, name)
        if before and old and new:
            after = line_in(new.decode("latin-1"), old.decode("latin-1"), before)
            return "" if after == before else f" (line {after} now that the other fixes are in)"
    return ""
