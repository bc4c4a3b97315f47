"""`diffmend apply` plans the selected fixes, writes those that fit, and says what to run next."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Sequence

from diffmend.cli import fields, output, report, shared
from diffmend.errors import quoted
from diffmend.matching import APPLIED, PENDING
from diffmend.planning import Plan, edited_in, unpatched_copies
from diffmend.system import layout
from diffmend.workspace import created_tree, with_its_record, writing

_MOST_ROWS = 10


def run(args: Namespace) -> int:
    target, place, selection = shared.subject_of(args)
    selection.to_apply(target)  # a selection that cannot work should not cost a download
    tree = with_its_record(created_tree(target, place))
    with writing(tree) as writer:
        plan = Plan(target, tree, selection)
        written = not (args.strict and plan.conflicts)
        if written:
            writer.commit(plan.writes, plan.record)

    changed = sorted(write.name for write in plan.writes) if written else []
    copies = list(unpatched_copies(plan))
    options = shared.catalog_options(args)
    if args.json:
        listed = [{"file": name, "as": path} for name, path in copies]
        output.document({**fields.of_plan(plan, written, options), "changed": changed, "copies": listed})
    else:
        report.show(plan, args.verbose, written, _MOST_ROWS)
        output.say(report.changed(changed, args.verbose) if changed else "Nothing was changed.")
        edited = edited_in(plan)
        report.show_edited(plan, edited, options, args.verbose)
        if not plan.conflicts:
            _show_next_steps(plan, [each.name for each in edited], options)
    report.show_conflicts(plan, written, args.verbose or args.json)
    if plan.missing_requirements:
        paths = ", ".join(plan.missing_requirements)
        output.note(f"note: these fixes go with those of {paths}; wherever you keep those files, patch them too")
    for name, path in copies:
        call = f"--target {target.name} --file {quoted(tree.shown / name)} --as {path}"
        output.note(f"note: {name} looks like an unpatched copy of {path}; patch it with: {call}")
    return 1 if plan.conflicts else 0


def _show_next_steps(plan: Plan, edited: Sequence[str], options: str) -> None:
    target, tree = plan.target, plan.tree
    if tree.single:
        text = f"\nNext, run {quoted(tree.shown / tree.single.name)} as usual."
        if not edited:  # otherwise that command has just been printed
            text += f" To check it first:\n  {report.check_command(plan, *tree.single, options)}"
        output.say(text)
        return
    mended = []
    for unit in plan.units:
        if unit.state in (PENDING, APPLIED):
            mended += unit.paths
    placeholders = {
        "{checkout}": quoted(tree.shown),
        # The steps are about a script that the user has edited, or else about the plainest one that has a fix.
        "{script}": quoted(min(edited or mended or ["SCRIPT"], key=len)),
        "{diffmend}": "diffmend" if output.program() == "diffmend" else f"python {quoted(layout.DATA / 'apply.py')}",
        "{data}": quoted(layout.DATA),
    }
    any_placeholder = re.compile("|".join(map(re.escape, placeholders)))
    for text in (target.needs and f"It needs: {target.needs}", target.next_steps):
        if text:
            output.say("\n" + any_placeholder.sub(lambda found: placeholders[found[0]], text))
