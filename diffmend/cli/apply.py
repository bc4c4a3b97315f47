"""Applies every fix that fits, and says what to run next.
It writes all or nothing. A missing checkout is made at the pin. A second run changes nothing.

example:
  diffmend apply --target diffusers --file my_script.py
"""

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

SHARED = f"{shared.PLANNING} strict json verbose"


def run(args: Namespace) -> int:
    target, where, selection = shared.subject_of(args)
    selection.to_apply(target)  # a misspelt name should not cost a download
    tree = with_its_record(created_tree(target, where))
    with writing(tree) as writer:
        plan = Plan(target, tree, selection)
        written = not (args.strict and plan.conflicts)
        if written:
            writer.commit(plan.writes, plan.record)
    changed = sorted(write.name for write in plan.writes) if written else []
    copies, options = list(unpatched_copies(plan)), shared.respelt(args.patches, args.pins)
    if args.json:
        found = [{"file": name, "as": path} for name, path in copies]
        output.document({**fields.of_plan(plan, written, options), "changed": changed, "copies": found})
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
    """They are about the script that the user named or edited, or else the plainest that has a fix."""
    target, tree = plan.target, plan.files.tree
    if tree.only:
        check = f" To check it first:\n  {report.check_command(plan, *tree.only, options)}"
        output.say(f"\nNext, run {quoted(tree.shown / tree.only[0])} as usual.{'' if edited else check}")
        return
    mended = [path for unit in plan.units if unit.state in (PENDING, APPLIED) for path in unit.paths]
    words = {
        "{checkout}": quoted(tree.shown),
        "{script}": quoted(min(edited or mended or ["SCRIPT"], key=len)),
        "{diffmend}": f"python {quoted(layout.DATA / 'apply.py')}" if output.program() != "diffmend" else "diffmend",
        "{data}": quoted(layout.DATA),
    }
    for text in filter(None, [target.needs and f"It needs: {target.needs}", target.next_steps]):
        output.say("\n" + re.sub("|".join(map(re.escape, words)), lambda word: words[word[0]], text))
