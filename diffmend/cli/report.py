"""A plan as text. Unless it is to be `whole`, it fits a screen, with the worst first."""

from __future__ import annotations

import re
from collections import Counter
from typing import Sequence

from diffmend.cli import output
from diffmend.errors import quoted
from diffmend.matching import ABSENT, APPLIED, CONFLICT, STATES
from diffmend.patchfile import SEVERITIES
from diffmend.planning import Edited, Plan, Unit, line_in

_MOST_LINES = 5  # of conflicts, and of edited files


def show(plan: Plan, whole: bool, written: bool = False, most_rows: int | None = None) -> None:
    tree = plan.files.tree
    where = f"{tree.shown / tree.only[0]}, taken for {tree.only[1]}" if tree.only else tree.shown
    output.say(f"{plan.target.name} in {where}")
    groups: list[list[Unit]] = []  # each is one row
    for outcome in plan.outcomes:
        units = sorted(outcome.units, key=_urgency)
        present = [unit for unit in units if unit.state != ABSENT]
        if whole and len(set(map(_urgency, present))) > 1:
            groups += [[unit] for unit in present]
        elif present or not tree.only:
            groups.append([unit for unit in units if _urgency(unit) == _urgency(units[0])])
    groups.sort(key=lambda units: (_urgency(units[0]), SEVERITIES.index(units[0].patch.severity), -len(units)))
    shown = groups if whole else groups[:most_rows]
    output.table([_row(units, written, whole, bool(tree.only)) for units in shown])
    rest = Counter(state(units[0], written) for units in groups[len(shown) :])
    if rest:
        output.say(f"  and {', '.join(f'{count} more {word}' for word, count in rest.items())}; --verbose lists all")
    if not groups:
        output.say("  It needs none of these fixes.")


def _urgency(unit: Unit) -> tuple[int, bool]:
    return STATES.index(unit.state), not unit.held


def _row(units: list[Unit], written: bool, whole: bool, is_one_file: bool) -> list[str]:
    unit, patch = units[0], units[0].patch
    is_plain = unit.state == CONFLICT or not unit.detail or (written and unit.goes_in)
    text = patch.subject if is_plain else unit.detail
    if patch.per_script and not is_one_file:
        text += f" ({len(units)} scripts)" if units[1:] else f" ({unit.paths[0].rpartition('/')[2]})" * is_plain
    return [state(unit, written), patch.severity, f"{patch.topic}/{patch.name}" if whole else patch.name, text]


def state(unit: Unit, written: bool) -> str:
    return APPLIED if written and unit.goes_in else unit.state


def changed(names: Sequence[str], whole: bool) -> str:
    if whole:
        return "\n  ".join(["Changed:", *names])
    return f"Changed: {', '.join(names)}" if 0 < len(names) < 3 else f"Changed: {len(names)} files"


def _shortened(lines: list[str], whole: bool) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if whole or more < 2 else [*lines[:_MOST_LINES], f"and {more} more; `status --verbose` lists all"]


def show_edited(plan: Plan, edited: Sequence[Edited], options: str, whole: bool) -> None:
    """`options` are those that name the user's own patches and pins."""
    if edited:
        places = _shortened([f"{name}: {', '.join(functions)}" for name, _, functions in edited], whole)
        commands = _shortened(
            [*dict.fromkeys(check_command(plan, name, path, options) for name, path, _ in edited)], whole
        )
        output.say("\n  ".join(["\nFixes touch functions that you have edited:", *places]))
        output.say(
            "\n  ".join(
                ["What your edits do with a fix cannot all be read off the text. Check the result with:", *commands]
            )
        )


def check_command(plan: Plan, name: str, upstream_path: str, options: str) -> str:
    target, tree = plan.target, plan.files.tree
    file, folder = quoted(tree.shown / name), quoted(tree.shown)
    if target.audits(upstream_path):
        words = f"audit --target {target.name} --script {file}" + ("" if tree.only else f" --checkout {folder}")
    else:
        where = f"--file {file} --as {upstream_path}" if tree.only else f"--checkout {folder}"
        words = f"verify --target {target.name} {where}"
    return f"{output.program()} {words}{options}"


def show_conflicts(plan: Plan, written: bool = False, whole: bool = True) -> None:
    """One line for each cause, even if it stops several patches."""
    causes: dict[str, list[str]] = {}
    for unit in sorted(plan.conflicts, key=lambda unit: SEVERITIES.index(unit.patch.severity)):
        causes.setdefault(unit.detail, []).append(unit.patch.name)
    lines = [
        f"conflict: {', '.join(names)}: {detail}{_moved(plan, detail) if written else ''}"
        for detail, names in causes.items()
    ]
    for line in _shortened(lines, whole):
        output.note(line)


def _moved(plan: Plan, detail: str) -> str:
    """The other fixes may have pushed the line down."""
    for write in plan.writes:
        at = re.match(rf"{re.escape(write.name)}:(\d+)", detail)
        if at and write.old and write.new:
            line = line_in(write.new.decode("latin-1"), write.old.decode("latin-1"), int(at[1]))
            return "" if line == int(at[1]) else f" (line {line} now that the other fixes are in)"
    return ""
